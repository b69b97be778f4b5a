//! The broker settings of lag monitoring.

use super::definition::{Setting, setting, settings};
use super::value::int;

settings! {
    SAMPLE_INTERVAL_MS = setting("group.lag.sample.interval.ms", int(10), "10000",
        "How often a coordinator samples its groups' lag. Verdicts span 30 samples. Klamm only.");
}
