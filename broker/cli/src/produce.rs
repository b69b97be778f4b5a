//! `klamm produce`.

use std::io::{self, IsTerminal};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser, TypedValueParser};
use clap::value_parser;
use klamm_client::{Acks, PRODUCER_BUFFER_BYTES, Producer, ProducerConfig, ProducerRecord};
use klamm_wire::batch::Compression;
use serde_json::json;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, BufReader};

use crate::arguments::{ClientArgs, duration, key_value};
use crate::output::Report;
use crate::process::StopSignals;

const INPUT_BUFFER_BYTES: usize = 256 * 1024;

#[derive(clap::Args)]
pub struct Args {
    /// The topic to write to
    #[arg(long, short, value_name = "NAME")]
    topic: String,
    /// Split each line into a key and a value where this first occurs
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    key_separator: Option<String>,
    /// A header for every record; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_value)]
    header: Vec<(String, String)>,
    /// Write to this partition [default: by the key's hash, or spread if there is no key]
    #[arg(long, value_name = "INDEX", value_parser = value_parser!(i32).range(0..))]
    partition: Option<i32>,
    /// Who must have a record: all in-sync replicas, the leader (1) or nobody (0)
    #[arg(long, default_value = "all", allow_negative_numbers = true, value_parser = acks)]
    acks: Acks,
    /// How to compress each batch
    #[arg(long, value_name = "CODEC", default_value = "none", value_parser = compression())]
    compression: Compression,
    /// Fail if a record is not acknowledged within this time
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = duration)]
    delivery_timeout: Duration,
    #[command(flatten)]
    client: ClientArgs,
}

pub fn acks(text: &str) -> Result<Acks, &'static str> {
    match text {
        "all" | "-1" => Ok(Acks::All),
        "1" => Ok(Acks::Leader),
        "0" => Ok(Acks::None),
        _ => Err("write all, 1 or 0"),
    }
}

pub fn compression() -> impl TypedValueParser<Value = Compression> {
    PossibleValuesParser::new(Compression::ALL.map(Compression::name))
        .try_map(|name| name.parse::<Compression>())
}

pub async fn run(args: Args) -> Result<()> {
    let config = ProducerConfig {
        acks: args.acks,
        compression: args.compression,
        delivery_timeout: args.delivery_timeout,
        ..ProducerConfig::new(&args.topic)
    };
    let mut producer = Producer::open(args.client.config("klamm-produce")?, config).await?;
    let mut signals = StopSignals::listen()?;
    if io::stdin().is_terminal() {
        tracing::info!("type one record on each line, and Ctrl-D to finish");
    }

    let interrupted = || Err(anyhow!("interrupted"));
    let mut sent = 0;
    let fed =
        signals.interrupt(feed(&args, &mut producer, &mut sent)).await.unwrap_or_else(interrupted);
    // Whatever ended the input, the lines before it are still delivered.
    let flushed =
        signals.interrupt(async { Ok(producer.flush().await?) }).await.unwrap_or_else(interrupted);
    let acknowledged = producer.acknowledged();
    fed.and(flushed)
        .with_context(|| format!("stopped with {acknowledged} of {sent} records acknowledged"))?;

    let json = json!({ "topic": args.topic, "records": acknowledged });
    Report { text: String::new(), json }.print(args.client.output)
}

async fn feed(args: &Args, producer: &mut Producer, sent: &mut u64) -> Result<()> {
    let mut input = BufReader::with_capacity(INPUT_BUFFER_BYTES, tokio::io::stdin());
    let header = |(key, value): &(String, String)| (key.clone(), Some(Bytes::from(value.clone())));
    let headers: Vec<_> = args.header.iter().map(header).collect();
    loop {
        let this_line = || format!("line {}", *sent + 1);
        let line = tokio::select! {
            biased;
            line = read_line(&mut input, PRODUCER_BUFFER_BYTES.into()) => line.with_context(this_line)?,
            failure = producer.failed() => return Err(failure.into()),
        };
        let Some(line) = line else { return Ok(()) };
        let (key, value) = split(line, args.key_separator.as_deref()).with_context(this_line)?;
        let record = ProducerRecord {
            partition: args.partition,
            key,
            value: Some(value),
            headers: headers.clone(),
        };
        producer.send(record).await?;
        *sent += 1;
    }
}

/// The next line's bytes, in any encoding, without `\n` or `\r\n`.
async fn read_line(
    input: &mut (impl AsyncBufRead + Unpin),
    max_bytes: u64,
) -> Result<Option<Bytes>> {
    let mut line = Vec::new();
    let mut limited = input.take(max_bytes + 1);
    if limited.read_until(b'\n', &mut line).await.context("cannot read standard input")? == 0 {
        return Ok(None);
    }
    if line.pop_if(|last| *last == b'\n').is_some() {
        line.pop_if(|last| *last == b'\r');
    } else {
        ensure!(limited.limit() > 0, "it is longer than {max_bytes} bytes");
    }
    Ok(Some(line.into()))
}

fn split(line: Bytes, separator: Option<&str>) -> Result<(Option<Bytes>, Bytes)> {
    let Some(separator) = separator else { return Ok((None, line)) };
    let start = line.windows(separator.len()).position(|window| window == separator.as_bytes());
    let start = start.with_context(|| format!("it lacks the key separator {separator:?}"))?;
    Ok((Some(line.slice(..start)), line.slice(start + separator.len()..)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn lines_are_bytes_and_the_last_needs_no_newline() {
        let mut input = &b"a\r\n\n\xff\0\nlast"[..];
        for expected in [&b"a"[..], b"", b"\xff\0", b"last"] {
            assert_eq!(read_line(&mut input, 4).await.unwrap().unwrap(), expected);
        }
        assert_eq!(read_line(&mut input, 4).await.unwrap(), None);
    }

    #[tokio::test]
    async fn a_line_over_the_limit_is_refused_and_not_split() {
        let error = read_line(&mut &b"12345\n"[..], 4).await.unwrap_err();
        assert_eq!(error.to_string(), "it is longer than 4 bytes");
    }

    #[test]
    fn the_key_ends_at_the_first_separator() {
        assert_eq!(split("k::v::w".into(), Some("::")).unwrap(), (Some("k".into()), "v::w".into()));
        assert_eq!(split(":".into(), Some(":")).unwrap(), (Some("".into()), "".into()));
        assert_eq!(split("k:v".into(), None).unwrap(), (None, "k:v".into()));
        assert!(split("k".into(), Some("::")).is_err());
    }
}
