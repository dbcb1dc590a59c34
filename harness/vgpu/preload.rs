//! The symbols that the virtual GPU interposes.
