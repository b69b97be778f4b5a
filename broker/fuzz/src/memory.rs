//! A bound on what an action allocates. It does not see C's allocations, which zstd makes.

/// Panics if `action` ever holds more than `limit` bytes.
#[track_caller]
pub fn within<T>(limit: usize, action: impl FnOnce() -> T) -> T {
    let mut outcome = None;
    let peak = allocation_counter::measure(|| outcome = Some(action())).bytes_max;
    assert!(peak <= limit as u64, "{peak} bytes were allocated, and the limit is {limit}");
    outcome.expect("the action has run")
}
