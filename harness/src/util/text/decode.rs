//! Decoding text files. A file is UTF-8, unless a byte order mark says that it is UTF-16.

use encoding_rs::{Encoding, UTF_8};

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum DecodeError {
    #[error("line {line} is not UTF-8")]
    StrayByte { line: usize },
    #[error("it looks like UTF-16 with no byte order mark; save the file as UTF-8")]
    Utf16WithoutMark,
}

/// Decodes a log. Stray bytes become U+FFFD.
pub fn decode_lossy(bytes: &[u8]) -> String {
    let (text, _, _) = UTF_8.decode(bytes);
    text.into_owned()
}

/// Decodes a TOML or JSON file.
pub fn decode(bytes: Vec<u8>) -> Result<String, DecodeError> {
    // Both formats start with an ASCII character, which UTF-16 pads with a zero. Such a file can be
    // valid UTF-8, and the parser's complaint about it would not help the user.
    if let [1..=0x7f, 0, ..] | [0, 1..=0x7f, ..] = bytes[..] {
        return Err(DecodeError::Utf16WithoutMark);
    }
    let (text, encoding, has_errors) = UTF_8.decode(&bytes);
    if has_errors && encoding == UTF_8 {
        let valid = &bytes[..Encoding::utf8_valid_up_to(&bytes)];
        return Err(DecodeError::StrayByte { line: valid.split(|byte| *byte == b'\n').count() });
    }
    // A tool that converts a file may put its own mark before the one that was there.
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn utf16_is_read_with_its_mark_and_refused_without() {
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            let encode = |text: &str| text.encode_utf16().flat_map(order).collect::<Vec<_>>();
            assert_eq!(decode_lossy(&encode("\u{feff}fault é")), "fault é");
            assert_eq!(decode(encode("\u{feff}fault é")).unwrap(), "fault é");
            assert_eq!(decode(encode("fault é")), Err(DecodeError::Utf16WithoutMark));
            assert_eq!(decode(encode("fault")), Err(DecodeError::Utf16WithoutMark));
        }
    }

    #[test]
    fn a_stray_byte_is_replaced_or_refused_by_its_line() {
        let bytes = b"\xef\xbb\xbfa\n\xffb";
        assert_eq!(decode_lossy(bytes), "a\n\u{fffd}b");
        assert_eq!(decode(bytes.to_vec()), Err(DecodeError::StrayByte { line: 2 }));
    }
}
