//! Work that is done through a ROCm release's code object manager, `libamd_comgr.so`.

mod api;
pub mod compile;
pub mod device_libs;
mod numbering;
mod recipe;
mod sys;
