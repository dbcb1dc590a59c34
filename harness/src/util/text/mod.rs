//! Text that comes from outside: decoding it, and escaping it for each kind of output.

mod credentials;
mod decode;
pub mod escape;

use std::borrow::Cow;

pub use credentials::{hide_credentials, without_credentials, without_logins, without_passwords};
pub use decode::{DecodeError, decode, decode_lossy};
pub use escape::printable;

/// The text, or its start and `…` if it has more than this many characters.
pub fn shortened(text: &str, characters: usize) -> Cow<'_, str> {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

/// Such as `1 cell` or `2 cells`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
