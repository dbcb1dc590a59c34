//! The code for real GPUs and for emulators, with a supplied topology and the virtual driver
//! beneath it. None of this needs a GPU, or shows that a real one behaves alike.

mod doctor;
mod emulator;
mod linux;
pub mod rig;
mod selection;
mod sharing;
mod starting;
mod trouble;
