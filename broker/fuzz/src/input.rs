//! A fuzzer's bytes, read as choices. Past their end, every choice is the first.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

pub struct Input<'a>(pub &'a [u8]);

impl<'a> Input<'a> {
    pub fn byte(&mut self) -> u8 {
        self.0.split_off_first().copied().unwrap_or(0)
    }

    pub fn flag(&mut self) -> bool {
        self.byte() % 2 == 1
    }

    pub fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[usize::from(self.byte()) % options.len()]
    }

    /// From 0 up to `most`.
    pub fn up_to(&mut self, most: usize) -> usize {
        usize::from(u16::from_le_bytes([self.byte(), self.byte()])) % (most + 1)
    }

    /// Mostly one that is small, or close to where arithmetic overflows.
    pub fn number(&mut self) -> i64 {
        let near = self.pick(&[0, 0, 0, 1 << 8, 1 << 28, 1 << 31, 1 << 32, 1 << 62, i64::MIN]);
        near.wrapping_add(self.byte().cast_signed().into())
    }

    /// Up to `most` bytes.
    pub fn bytes(&mut self, most: u8) -> &'a [u8] {
        let len = usize::from(self.byte()) % (usize::from(most) + 1);
        self.0.split_off(..len.min(self.0.len())).unwrap_or_default()
    }
}

/// Seeds for a target that reads nothing but choices.
pub fn random_inputs(count: usize, len: usize) -> Vec<Vec<u8>> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
    (0..count).map(|_| (0..len).map(|_| random.random()).collect()).collect()
}
