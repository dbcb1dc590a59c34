//! Text that comes from outside: reading it in, and keeping it text on the way out.

mod decode;
pub mod escape;

pub use decode::{decode, decode_lossy};
pub use escape::printable;
