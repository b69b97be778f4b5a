//! The protocol's primitive encodings, and the macro that builds messages from them.

mod declare;
mod decoder;
mod encoder;
mod error;
mod field;
#[doc(hidden)]
pub mod support;
pub(crate) mod varint;

pub use decoder::{Decoder, MAX_REQUEST_ITEMS};
pub use encoder::Encoder;
pub use error::{DecodeError, DecodeProblem, EncodeError, EncodeProblem};
pub use field::{Field, Format};
