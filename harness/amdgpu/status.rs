//! The names of HSA and HIP statuses.
