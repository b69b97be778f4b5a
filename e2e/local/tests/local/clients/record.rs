//! Records, and the lines in which the clients take and print them.

use bytes::Bytes;
use klamm_wire::batch::{BatchBuilder, Compression, Header};
use serde_json::Value;

use crate::raw::now_ms;

const NULL: &str = "~";

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Record {
    pub key: Option<String>,
    pub value: Option<String>,
    pub headers: Vec<(String, Option<String>)>,
}

/// A record as a consumer got it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Delivered {
    pub partition: i64,
    pub offset: i64,
    pub timestamp: i64,
    pub record: Record,
}

/// Records that compress well and sort in their order. Their headers repeat a key, and do not sort.
pub fn numbered(label: &str, count: usize) -> Vec<Record> {
    let headers = [("trace", "second"), ("kind", "grüße"), ("trace", "first")];
    let record = |number| Record {
        key: Some(format!("{label}-{number:04}")),
        value: Some(format!("{number} {}", "påyload ".repeat(40))),
        headers: headers.map(|(key, value)| (key.to_owned(), Some(value.to_owned()))).into(),
    };
    (0..count).map(record).collect()
}

pub fn contents(delivered: &[Delivered]) -> Vec<Record> {
    delivered.iter().map(|it| it.record.clone()).collect()
}

pub fn to_batch(records: &[Record]) -> Bytes {
    let mut builder = BatchBuilder::new(Compression::None);
    for record in records {
        let headers = record.headers.iter();
        let headers: Vec<_> = headers
            .map(|(key, value)| Header { key: key.as_bytes(), value: bytes(value) })
            .collect();
        builder.push(now_ms(), bytes(&record.key), bytes(&record.value), &headers);
    }
    builder.build().unwrap()
}

fn bytes(text: &Option<String>) -> Option<&[u8]> {
    text.as_deref().map(str::as_bytes)
}

impl Record {
    /// For the drivers: see `clients/python/driver.py`.
    pub fn to_line(&self) -> String {
        let mut fields = vec![self.key.as_deref(), self.value.as_deref()];
        fields
            .extend(self.headers.iter().flat_map(|(key, value)| [Some(&**key), value.as_deref()]));
        fields.into_iter().map(|field| field.unwrap_or(NULL)).collect::<Vec<_>>().join("\t") + "\n"
    }
}

impl Delivered {
    pub fn from_line(line: &str) -> Self {
        let fields: Vec<_> = line.split('\t').collect();
        let text = |field: &str| (field != NULL).then(|| field.to_owned());
        let headers = fields[5..].chunks(2).map(|pair| (pair[0].to_owned(), text(pair[1])));
        Self {
            partition: fields[0].parse().unwrap(),
            offset: fields[1].parse().unwrap(),
            timestamp: fields[2].parse().unwrap(),
            record: Record {
                key: text(fields[3]),
                value: text(fields[4]),
                headers: headers.collect(),
            },
        }
    }

    pub fn from_kcat(line: &str) -> Self {
        let json: Value = serde_json::from_str(line).unwrap();
        let headers = json["headers"].as_array().into_iter().flat_map(|flat| flat.chunks(2));
        Self::from_json(&json, "ts", "payload", headers.map(|pair| (&pair[0], &pair[1])))
    }

    pub fn from_klamm(line: &str) -> Self {
        let json: Value = serde_json::from_str(line).unwrap();
        let headers = json["headers"].as_array().unwrap().iter();
        Self::from_json(&json, "timestamp", "value", headers.map(|it| (&it["key"], &it["value"])))
    }

    fn from_json<'a>(
        json: &Value,
        timestamp: &str,
        value: &str,
        headers: impl Iterator<Item = (&'a Value, &'a Value)>,
    ) -> Self {
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let headers = headers.map(|(key, value)| (text(key).unwrap(), text(value))).collect();
        Self {
            partition: json["partition"].as_i64().unwrap(),
            offset: json["offset"].as_i64().unwrap(),
            timestamp: json[timestamp].as_i64().unwrap(),
            record: Record { key: text(&json["key"]), value: text(&json[value]), headers },
        }
    }
}
