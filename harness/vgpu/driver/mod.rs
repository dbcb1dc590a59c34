//! The virtual KFD.
