//! Memory to read into. A fetch's usual megabyte is used again, since the allocator would give it
//! back to the kernel, and have it mapped and zeroed anew.

use std::ops::RangeInclusive;

use bytes::Bytes;
use parking_lot::Mutex;

/// Up to the default limit of a fetch from one partition, and never much less than is taken.
const REUSED_BYTES: RangeInclusive<usize> = 768 << 10..=1 << 20;
const MAX_SPARES: usize = 16;

static SPARES: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());

/// `len` bytes, all of which `fill` has to write, since they may be an earlier read's.
pub(crate) fn filled<E>(
    len: usize,
    fill: impl FnOnce(&mut [u8]) -> Result<(), E>,
) -> Result<Bytes, E> {
    if !REUSED_BYTES.contains(&len) {
        let mut bytes = vec![0; len];
        return fill(&mut bytes).map(|()| bytes.into());
    }
    let spare = SPARES.lock().pop();
    let mut reused = Reused(spare.unwrap_or_else(|| vec![0; *REUSED_BYTES.end()]));
    fill(&mut reused.0[..len])?;
    Ok(Bytes::from_owner(reused).slice(..len))
}

struct Reused(Vec<u8>);

impl AsRef<[u8]> for Reused {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Reused {
    fn drop(&mut self) {
        let mut spares = SPARES.lock();
        if spares.len() < MAX_SPARES {
            spares.push(std::mem::take(&mut self.0));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(len: usize, byte: u8) -> Bytes {
        let fill = |buffer: &mut [u8]| {
            buffer.fill(byte);
            Ok::<_, ()>(())
        };
        filled(len, fill).unwrap()
    }

    #[test]
    fn a_buffer_shows_only_its_own_read_and_only_so_many_are_kept() {
        let held = of(1 << 20, 1).slice(5..);
        drop(Vec::from_iter((0..2 * MAX_SPARES).map(|_| of(1 << 20, 2))));
        assert!(SPARES.lock().len() <= MAX_SPARES);
        assert_eq!(of(800_000, 3), vec![3; 800_000]);
        assert_eq!(held, vec![1; (1 << 20) - 5]);
    }
}
