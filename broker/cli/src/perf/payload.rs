//! Values that no codec can shrink.

use bytes::Bytes;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

pub struct Payloads {
    size: usize,
    random: SmallRng,
}

impl Payloads {
    pub fn of_size(size: usize) -> Self {
        Self { size, random: SmallRng::seed_from_u64(rand::random()) }
    }

    /// New bytes each time, since a codec would find a reused value again within a batch.
    pub fn generate(&mut self) -> Bytes {
        let mut value = vec![0; self.size];
        self.random.fill_bytes(&mut value);
        value.into()
    }
}
