//! One partition on disk.

pub mod disk;
pub mod sealed;
