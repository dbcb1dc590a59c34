//! Before a failure is believed, makes sure that it came from whole files.
//!
//! Whole files are not enough. A step that succeeded while its tool was damaged may have left a wrong
//! output in the cache, so each step must also be newer than the last change to what it used.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;

use super::context::RunContext;

/// What an attempt at a cell has relied on, in the order in which it did.
#[derive(Default)]
pub struct Reliance(Vec<ReliedOn>);

enum ReliedOn {
    /// The entry of the store with this path in it.
    Installed { path: PathBuf, asked_at: SystemTime },
    /// The folder of the shipped kernels, which this run has checked already.
    ShippedKernels,
    /// The folder of a `setup` that is kept between runs.
    Setup { dir: PathBuf, made: SystemTime },
    /// A build step, which may have used anything that comes before it.
    Step { key: String, made: SystemTime },
}

#[derive(Debug, PartialEq, Eq)]
pub enum Trust {
    Sound,
    /// All is whole now, but was not when the attempt used it. Another attempt will do without that.
    Outdated,
}

impl Reliance {
    pub fn add_installed(&mut self, path: &Path) {
        self.0.push(ReliedOn::Installed { path: path.to_owned(), asked_at: SystemTime::now() });
    }

    pub fn add_shipped_kernels(&mut self) {
        self.0.push(ReliedOn::ShippedKernels);
    }

    pub fn add_setup(&mut self, dir: &Path, made: SystemTime) {
        self.0.push(ReliedOn::Setup { dir: dir.to_owned(), made });
    }

    pub fn add_step(&mut self, key: &str, made: SystemTime) {
        self.0.push(ReliedOn::Step { key: key.to_owned(), made });
    }

    /// Fails if something is damaged and cannot be replaced. No step that used it stays in the cache.
    pub fn check(&self, context: &RunContext) -> Result<Trust> {
        let RunContext { releases, store, cache, .. } = context;
        let mut trust = Trust::Sound;
        let mut all_whole_since = SystemTime::UNIX_EPOCH;
        for (position, relied_on) in self.0.iter().enumerate() {
            let whole_since = match relied_on {
                ReliedOn::Installed { path, asked_at } => {
                    let whole = releases.make_whole(path);
                    let since = whole.inspect_err(|_| self.forget_steps_from(position, context))?;
                    if since > Some(*asked_at) {
                        trust = Trust::Outdated;
                    }
                    since
                }
                ReliedOn::ShippedKernels => Some(store.assets_last_change()?),
                ReliedOn::Setup { dir, made } => cache.setup_damage(dir, *made)?.or(Some(*made)),
                ReliedOn::Step { key, made } => {
                    if *made < all_whole_since {
                        cache.distrust_before(key, all_whole_since);
                        trust = Trust::Outdated;
                    }
                    None
                }
            };
            all_whole_since = all_whole_since.max(whole_since.unwrap_or(all_whole_since));
        }
        Ok(trust)
    }

    fn forget_steps_from(&self, position: usize, context: &RunContext) {
        for relied_on in &self.0[position..] {
            if let ReliedOn::Step { key, .. } = relied_on {
                context.cache.remove_record(key);
            }
        }
    }
}
