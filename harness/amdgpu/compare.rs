//! Compares a buffer with its expected values.
