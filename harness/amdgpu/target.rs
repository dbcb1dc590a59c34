//! Processors and target IDs.
