//! `ROCR_VISIBLE_DEVICES`, read as the runtime reads it.

use itertools::Itertools;

pub const VARIABLE: &str = "ROCR_VISIBLE_DEVICES";

const UUID_PREFIX: &str = "GPU-";

/// The GPUs that the list allows, as indices into `unique_ids`, which has an entry for each GPU
/// that the runtime counts. A bad or repeated entry ends the list.
pub fn allowed(list: &str, unique_ids: &[u64]) -> Vec<usize> {
    let mut allowed = Vec::new();
    for entry in list.split(',') {
        match find(&entry.trim().to_uppercase(), unique_ids) {
            Some(index) if !allowed.contains(&index) => allowed.push(index),
            _ => break,
        }
    }
    allowed
}

pub fn uuid(unique_id: u64) -> Option<String> {
    (unique_id != 0).then(|| format!("{UUID_PREFIX}{unique_id:016x}"))
}

/// An entry is an index, or the start of exactly one GPU's UUID.
fn find(entry: &str, unique_ids: &[u64]) -> Option<usize> {
    if entry.strip_prefix(UUID_PREFIX).is_none_or(str::is_empty) {
        return entry.parse().ok().filter(|&index| index < unique_ids.len());
    }
    let matches = |&id: &u64| uuid(id).is_some_and(|uuid| uuid.to_uppercase().starts_with(entry));
    unique_ids.iter().positions(matches).exactly_one().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_are_read_as_the_runtime_reads_them() {
        let unique_ids = [0, 0xab12 << 48, 0xab34 << 48];
        for (list, expected) in [
            ("2, 0", &[2, 0][..]),
            ("", &[]),
            ("1,3,0", &[1]),
            ("1,1,0", &[1]),
            ("-1", &[]),
            ("gpu-AB34000000000000,0", &[2, 0]),
            ("GPU-ab1", &[1]),
            ("GPU-ab", &[]),
            ("GPU-XX", &[]),
            ("GPU-0000000000000000", &[]),
            ("GPU-", &[]),
        ] {
            assert_eq!(allowed(list, &unique_ids), expected, "{list:?}");
        }
    }
}
