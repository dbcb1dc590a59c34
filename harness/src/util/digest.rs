//! Naming things by their content.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use serde::Serialize;
use sha2::{Digest, Sha256};

pub fn sha256(content: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(content))
}

/// Reads a piece at a time, since a kernel's `inputs` may be of any size.
pub fn sha256_of_file(path: &Path) -> io::Result<String> {
    let mut file = BufReader::with_capacity(1 << 16, File::open(path)?);
    let mut hasher = Sha256::new();
    while let piece @ [_, ..] = file.fill_buf()? {
        hasher.update(piece);
        let len = piece.len();
        file.consume(len);
    }
    Ok(hex::encode(hasher.finalize()))
}

/// A name for a value that is short, safe in a path, and the same in every process.
pub fn key(value: &impl Serialize) -> String {
    let json = serde_json::to_vec(value).expect("keys are made of plain data");
    hex::encode(&Sha256::digest(json)[..16])
}
