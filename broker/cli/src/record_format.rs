//! How `klamm consume` prints a record.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use klamm_client::{ConsumerRecord, TopicPartition};
use serde_json::{Value, json};

use crate::output::Format;

/// What goes before the value in text. JSON has all of it.
#[derive(clap::Args, Default)]
pub struct Columns {
    /// Print each record's partition
    #[arg(long)]
    print_partition: bool,
    /// Print each record's offset
    #[arg(long)]
    print_offset: bool,
    /// Print each record's key
    #[arg(long)]
    print_key: bool,
}

impl Columns {
    /// Appends one line.
    pub fn write(
        &self,
        format: Format,
        partition: &TopicPartition,
        record: &ConsumerRecord,
        out: &mut Vec<u8>,
    ) {
        match format {
            Format::Text => self.write_text(partition, record, out),
            Format::Json => out.extend(to_json(partition, record).to_string().bytes()),
        }
        out.push(b'\n');
    }

    fn write_text(&self, partition: &TopicPartition, record: &ConsumerRecord, out: &mut Vec<u8>) {
        if self.print_partition {
            out.extend(format!("{}\t", partition.partition).bytes());
        }
        if self.print_offset {
            out.extend(format!("{}\t", record.offset).bytes());
        }
        if self.print_key {
            out.extend(record.key.as_deref().unwrap_or(b"null"));
            out.push(b'\t');
        }
        out.extend(record.value.as_deref().unwrap_or(b"null"));
    }
}

fn to_json(partition: &TopicPartition, record: &ConsumerRecord) -> Value {
    let headers =
        record.headers.iter().map(|(key, value)| key_and_value(Some(key), value.as_ref()));
    let mut json = key_and_value(record.key.as_ref(), record.value.as_ref());
    json["topic"] = json!(partition.topic);
    json["partition"] = json!(partition.partition);
    json["offset"] = json!(record.offset);
    json["timestamp"] = json!(record.timestamp);
    json["headers"] = headers.collect();
    json
}

/// JSON cannot hold bytes that are not UTF-8, so those go under another name and nothing is lost.
fn key_and_value(key: Option<&Bytes>, value: Option<&Bytes>) -> Value {
    let field = |(name, bytes): (&str, Option<&Bytes>)| match bytes
        .map(|bytes| (bytes, str::from_utf8(bytes)))
    {
        None => (name.to_owned(), Value::Null),
        Some((_, Ok(text))) => (name.to_owned(), text.into()),
        Some((bytes, Err(_))) => (format!("{name}_base64"), STANDARD.encode(bytes).into()),
    };
    Value::Object([("key", key), ("value", value)].into_iter().map(field).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(columns: &Columns, format: Format) -> Vec<u8> {
        let record = ConsumerRecord {
            offset: 7,
            timestamp: 1000,
            key: None,
            value: Some(Bytes::from_static(b"\xff")),
            headers: vec![("h".into(), Some("1".into())), ("h".into(), None)],
        };
        let mut out = Vec::new();
        columns.write(format, &TopicPartition::new("t", 2), &record, &mut out);
        out
    }

    #[test]
    fn text_is_the_raw_value_after_the_chosen_columns() {
        assert_eq!(line(&Columns::default(), Format::Text), b"\xff\n");
        let all = Columns { print_partition: true, print_offset: true, print_key: true };
        assert_eq!(line(&all, Format::Text), b"2\t7\tnull\t\xff\n");
    }

    #[test]
    fn json_keeps_bytes_that_are_not_text_and_headers_that_repeat() {
        let json: Value = serde_json::from_slice(&line(&Columns::default(), Format::Json)).unwrap();
        let expected = json!({
            "topic": "t", "partition": 2, "offset": 7, "timestamp": 1000,
            "key": null, "value_base64": "/w==",
            "headers": [{ "key": "h", "value": "1" }, { "key": "h", "value": null }],
        });
        assert_eq!(json, expected);
    }
}
