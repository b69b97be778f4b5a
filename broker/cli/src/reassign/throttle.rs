//! A throttle as people write it.

use std::fmt;
use std::str::FromStr;

use bytesize::ByteSize;
use klamm_wire::messages::rebalance::throttle::UNLIMITED;

const MIN_RATE: i64 = 1024;

/// Bytes a second, or [`UNLIMITED`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Throttle(pub i64);

impl Throttle {
    pub fn rate(self) -> Option<i64> {
        (self.0 != UNLIMITED).then_some(self.0)
    }
}

impl FromStr for Throttle {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let size = text.trim().strip_suffix("/s").unwrap_or(text.trim());
        if size.eq_ignore_ascii_case("unlimited") {
            return Ok(Self(UNLIMITED));
        }
        if size.ends_with('b') && size.contains(|it: char| it.is_ascii_uppercase()) {
            return Err("a small b stands for bits, and a throttle is in bytes, such as 20MB");
        }
        match size.parse::<ByteSize>().ok().and_then(|size| i64::try_from(size.as_u64()).ok()) {
            Some(rate @ MIN_RATE..) => Ok(Self(rate)),
            Some(_) => Err("the least is 1Ki a second; add a unit, as in 20MB, or write unlimited"),
            None => Err("write bytes a second, such as 20MB, 50Mi, 1.5G or 4000000, or unlimited"),
        }
    }
}

impl fmt::Display for Throttle {
    /// In decimal units if it was most likely given in them.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match u64::try_from(self.0) {
            Ok(rate) if rate % 1000 == 0 && rate % (1 << 20) != 0 => {
                write!(f, "{}/s", ByteSize(rate).display().si())
            }
            Ok(rate) => write!(f, "{}/s", ByteSize(rate)),
            Err(_) => f.write_str("unlimited"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_takes_decimal_and_binary_units() {
        for (text, rate, shown) in [
            ("4000000", 4_000_000, "4.0 MB/s"),
            ("20MB/s", 20_000_000, "20.0 MB/s"),
            ("20mb", 20_000_000, "20.0 MB/s"),
            ("50Mi", 50 << 20, "50.0 MiB/s"),
            ("1.5 GiB", 3 << 29, "1.5 GiB/s"),
            ("unlimited", UNLIMITED, "unlimited"),
        ] {
            assert_eq!(text.parse(), Ok(Throttle(rate)), "{text}");
            assert_eq!(Throttle(rate).to_string(), shown);
        }
        for text in ["", "0", "50", "-1", "100Mb/s", "1Gbit", "1,5M", "fast", "99999999EB", "1é"] {
            assert!(text.parse::<Throttle>().is_err(), "{text}");
        }
    }
}
