//! Naming things by their content.

use serde::Serialize;
use sha2::{Digest, Sha256};

pub fn sha256(content: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(content))
}

/// A name for a value that is short, safe in a path, and the same in every process.
pub fn key(value: &impl Serialize) -> String {
    let json = serde_json::to_vec(value).expect("keys are made of plain data");
    hex::encode(&Sha256::digest(json)[..16])
}
