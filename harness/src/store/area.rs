//! The folders of the store.

use serde::Serialize;
use strum::{IntoStaticStr, VariantArray};

/// A folder of the store. Each holds entries that can be removed one by one.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    IntoStaticStr,
    VariantArray
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Area {
    /// Installed releases, one prefix each.
    Releases,
    /// Device libraries taken out of comgr or out of an image, and hipRTC's header.
    DeviceLibs,
    /// The recipe of each image that was built.
    Images,
    /// Unpacked conda packages, which the prefixes link to.
    Packages,
    /// The conda channel's index, and what else is remembered to save time.
    Index,
    /// The build cache.
    Builds,
    /// The shipped kernels and the guests.
    Unpacked,
    /// Temporary folders.
    Scratch,
}

impl Area {
    pub fn folder(self) -> &'static str {
        self.into()
    }
}
