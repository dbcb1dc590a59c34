//! Text that comes from outside: decoding it, and escaping it for each kind of output.

mod decode;
pub mod escape;

pub use decode::{DecodeError, decode, decode_lossy};
pub use escape::printable;
