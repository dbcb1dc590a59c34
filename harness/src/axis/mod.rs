//! The axes of a matrix, and a cell's value on each.
//!
//! `table` describes each axis once. The flags, the keys of `matrix.toml`, rules, template variables,
//! cell ids, stored fields, reports and `bisect` all follow from that description. The user's own
//! axes share one row, and differ only in their names.

mod axes;
mod custom;
mod nightly;
mod release_name;
#[cfg(test)]
mod schema;
mod stored;
mod table;
mod value;
pub mod version;

pub use self::axes::{Axes, PROCESSOR};
pub use self::custom::{CUSTOM_AXES_KEY, MAX_CUSTOM_AXES};
pub use self::nightly::Nightly;
pub use self::release_name::{ReleaseKind, ReleaseName};
pub use self::stored::{DigestedAxes, ORIGINAL_AXES, plan_digest, serialize_names};
pub use self::table::{
    Axis, AxisDefault, AxisValueKind, CODE_OBJECT_VERSIONS, OPTIMIZATION_LEVELS,
};
pub use self::value::{AxisValue, LEFT_OUT};
