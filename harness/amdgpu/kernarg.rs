//! Lays out a kernel's arguments.
