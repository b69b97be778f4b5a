//! Whether a topic's lag sits in a few of its partitions.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Skew {
    /// The Gini coefficient: 0 if all partitions lag alike, and 100 if only one lags.
    pub percent: u8,
    partitions: u128,
    total: u128,
}

impl Skew {
    /// Whether a partition has more than twice the mean lag of the others.
    pub fn is_hot(&self, lag: u64) -> bool {
        let lag = u128::from(lag);
        lag * (self.partitions - 1) > 2 * self.total.saturating_sub(lag)
    }
}

/// `None` for fewer than two partitions.
pub fn skew(lags: impl IntoIterator<Item = u64>) -> Option<Skew> {
    let mut lags: Vec<u128> = lags.into_iter().map(u128::from).collect();
    lags.sort_unstable();
    let partitions = Some(lags.len() as u128).filter(|count| *count >= 2)?;
    let (mut total, mut differences) = (0, 0);
    for (smaller, lag) in (0..).zip(lags) {
        differences += smaller * lag - total;
        total += lag;
    }
    let percent = (100 * differences).checked_div((partitions - 1) * total).unwrap_or(0);
    Some(Skew { percent: percent.try_into().unwrap_or(100), partitions, total })
}
