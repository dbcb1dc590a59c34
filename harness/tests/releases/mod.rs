//! Where releases come from, how they are pinned, and how the store is kept.

mod cache;
mod downloads;
mod folders;
mod mirror;
mod pins;
mod recipes;
pub mod server;

pub use folders::installed;
