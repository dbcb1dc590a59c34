//! What keeps a small file from costing much time or memory. `docs/audit.md` states these limits.

use std::cell::Cell;
use std::io::{self, Read};
use std::rc::Rc;

use anyhow::{Result, ensure};
use indicatif::BinaryBytes;

use super::stream::Counted;

/// Archives and layers of compression around one file. A Debian package takes three.
pub const MAX_NESTING: usize = 12;
/// A code object has to be in memory as a whole.
const MAX_OBJECT_MIB: u64 = 768;
/// Real packages unpack to less than 50 times their size.
const MAX_EXPANSION: u64 = 200;
/// A file of any size may unpack to this much.
const ALWAYS_ALLOWED_BYTES: u64 = 8 << 30;

pub fn check_object_size(bytes: u64) -> Result<usize> {
    ensure!(
        bytes <= MAX_OBJECT_MIB << 20,
        "it holds an object that is damaged, or larger than the limit of {MAX_OBJECT_MIB} MiB"
    );
    Ok(bytes as usize)
}

/// How many bytes may be unpacked from one file on disk. Clones share their count.
#[derive(Clone, Default)]
pub struct Allowance {
    limit: u64,
    used: Rc<Cell<u64>>,
}

impl Allowance {
    pub fn for_file(size: u64) -> Self {
        let limit = size.saturating_mul(MAX_EXPANSION).max(ALWAYS_ALLOWED_BYTES);
        Self { limit, ..Self::default() }
    }

    pub fn is_spent(&self) -> bool {
        self.used.get() > self.limit
    }

    /// Fails if this many more bytes would be too many, so that they need not be unpacked first.
    pub fn check(&self, bytes: u64) -> io::Result<()> {
        if self.used.get().saturating_add(bytes) <= self.limit {
            return Ok(());
        }
        let limit = BinaryBytes(self.limit);
        Err(io::Error::other(format!("it unpacks to more than the limit of {limit}")))
    }

    pub fn spend(&self, bytes: u64) -> io::Result<()> {
        self.used.set(self.used.get().saturating_add(bytes));
        self.check(0)
    }

    /// A reader that spends whatever it gives.
    pub fn meter<R: Read>(&self, reader: R) -> impl Read + use<R> {
        let allowance = self.clone();
        Counted { reader, count: move |bytes| allowance.spend(bytes) }
    }
}
