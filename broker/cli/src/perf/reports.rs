//! Readings as text and as JSON.

use std::time::Duration;

use serde_json::{Value, json};

use super::meter::Reading;
use crate::output::{Report, span};

const QUANTILES: [(&str, f64); 5] =
    [("p50", 0.5), ("p95", 0.95), ("p99", 0.99), ("p99.9", 0.999), ("max", 1.0)];
const MB: f64 = 1e6;
const MIB: f64 = 1024.0 * 1024.0;

pub fn progress(since_start: Duration, reading: &Reading) -> String {
    let latency = latency_text(reading).map(|text| format!("; {text}")).unwrap_or_default();
    let throughput = throughput_text(reading);
    format!("{}: {} records, {throughput}{latency}", span(since_start), reading.records)
}

/// `is_complete` is false for a run that a signal or a failure cut short.
pub fn summary(topic: &str, reading: &Reading, is_complete: bool) -> Report {
    let Reading { records, bytes, .. } = *reading;
    let seconds = reading.elapsed.as_secs_f64();
    let mut text = format!(
        "records:     {records} ({:.2} MB) in {seconds:.3} s{}\nthroughput:  {}\n",
        bytes as f64 / MB,
        if is_complete { "" } else { ", cut short" },
        throughput_text(reading),
    );
    text.extend(latency_text(reading).map(|latency| format!("latency:     {latency}\n")));

    let latency_ms = latency_millis(reading).map(|figures| {
        // A dot in a key would need quoting in jq.
        Value::from_iter(figures.map(|(name, millis)| (name.replace('.', "_"), millis)))
    });
    let json = json!({
        "topic": topic,
        "complete": is_complete,
        "records": records,
        "bytes": bytes,
        "seconds": seconds,
        "records_per_second": per_second(records, reading),
        "mb_per_second": per_second(bytes, reading) / MB,
        "latency_ms": latency_ms,
    });
    Report { text, json }
}

fn throughput_text(reading: &Reading) -> String {
    let (records, bytes) =
        (per_second(reading.records, reading), per_second(reading.bytes, reading));
    format!("{records:.1} records/s, {:.2} MB/s ({:.2} MiB/s)", bytes / MB, bytes / MIB)
}

fn latency_text(reading: &Reading) -> Option<String> {
    let figures = latency_millis(reading)?.map(|(name, millis)| format!("{name} {millis:.2} ms"));
    Some(Vec::from_iter(figures).join(", "))
}

fn latency_millis(reading: &Reading) -> Option<impl Iterator<Item = (&'static str, f64)>> {
    let micros = &reading.latency_micros;
    let quantiles =
        QUANTILES.map(|(name, quantile)| (name, micros.value_at_quantile(quantile) as f64));
    let figures = [("mean", micros.mean())].into_iter().chain(quantiles);
    (!micros.is_empty()).then(|| figures.map(|(name, micros)| (name, micros.round() / 1000.0)))
}

fn per_second(amount: u64, reading: &Reading) -> f64 {
    if reading.elapsed.is_zero() { 0.0 } else { amount as f64 / reading.elapsed.as_secs_f64() }
}

#[cfg(test)]
mod tests {
    use hdrhistogram::Histogram;

    use super::*;

    #[test]
    fn the_figures_have_the_units_that_they_name() {
        let mut latency_micros = Histogram::new(3).unwrap();
        (1..=2000).for_each(|micros| latency_micros.record(micros).unwrap());
        let elapsed = Duration::from_secs(2);
        let reading = Reading { elapsed, records: 2000, bytes: 8_000_000, latency_micros };
        let Report { text, json } = summary("t", &reading, true);
        assert_eq!(
            text,
            "records:     2000 (8.00 MB) in 2.000 s\n\
             throughput:  1000.0 records/s, 4.00 MB/s (3.81 MiB/s)\n\
             latency:     mean 1.00 ms, p50 1.00 ms, p95 1.90 ms, p99 1.98 ms, p99.9 2.00 ms, \
             max 2.00 ms\n"
        );
        assert_eq!([&json["mb_per_second"], &json["latency_ms"]["p99_9"]], [4.0, 1.998]);
    }
}
