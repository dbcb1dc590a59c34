//! From `matrix.toml` and the command line to a validated [`Plan`]. Nothing here starts a process
//! or uses the network.

mod custom_axes;
mod file;
mod from_flags;
#[cfg(test)]
mod fuzz;
mod grid;
mod kernel;
mod load;
mod pattern;
mod plan;
mod rules;
mod selection;
mod settings;
pub mod shard;
mod template_checks;
mod test_pattern;

pub use from_flags::{load_for_command, load_for_libraries};
pub use kernel::{
    CommandTemplate, Compiler, Kernel, KernelBuild, KernelSource, Language, LaunchPlan, WAVE_SIZE,
};
pub use load::{FILE_NAME, load};
pub use pattern::known_values;
pub use plan::{Plan, PlannedCell};
pub use selection::{AxisFlags, MatrixFlags};
pub use settings::SlurmSettings;
