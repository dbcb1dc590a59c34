//! Text files as people save them: UTF-8 or the UTF-16 that PowerShell writes, with or without a
//! byte order mark.

const MARK: char = '\u{feff}';

/// Stray bytes become U+FFFD.
pub fn decode_lossy(bytes: &[u8]) -> String {
    let text = utf16(bytes).unwrap_or_else(|| String::from_utf8_lossy(bytes).into());
    without_mark(text)
}

/// The error is the number of the first line with a stray byte.
pub fn decode(bytes: Vec<u8>) -> Result<String, usize> {
    let text = match utf16(&bytes) {
        Some(text) => text,
        None => String::from_utf8(bytes).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            valid.split(|byte| *byte == b'\n').count()
        })?,
    };
    Ok(without_mark(text))
}

/// Without a mark, mostly-ASCII text gives itself away by a zero in every other byte.
fn utf16(bytes: &[u8]) -> Option<String> {
    let sample = &bytes[..bytes.len().min(4096)];
    let zeros = |parity| sample.iter().skip(parity).step_by(2).filter(|byte| **byte == 0).count();
    let mostly_zero = |parity: usize| zeros(parity) > sample.len() / 4 + zeros(1 - parity);
    let unit = if bytes.starts_with(b"\xff\xfe") || mostly_zero(1) {
        u16::from_le_bytes
    } else if bytes.starts_with(b"\xfe\xff") || mostly_zero(0) {
        u16::from_be_bytes
    } else {
        return None;
    };
    let units: Vec<u16> = bytes.as_chunks().0.iter().copied().map(unit).collect();
    Some(String::from_utf16_lossy(&units))
}

fn without_mark(mut text: String) -> String {
    text.drain(..text.len() - text.trim_start_matches(MARK).len());
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn utf16_is_read_with_or_without_its_mark() {
        for text in ["\u{feff}fault é", "fault é"] {
            for order in [u16::to_le_bytes, u16::to_be_bytes] {
                let bytes: Vec<u8> = text.encode_utf16().flat_map(order).collect();
                assert_eq!(decode_lossy(&bytes), "fault é");
                assert_eq!(decode(bytes).unwrap(), "fault é");
            }
        }
    }

    #[test]
    fn a_stray_byte_is_replaced_or_refused_by_its_line() {
        let bytes = b"\xef\xbb\xbfa\n\xffb";
        assert_eq!(decode_lossy(bytes), "a\n\u{fffd}b");
        assert_eq!(decode(bytes.to_vec()), Err(2));
    }
}
