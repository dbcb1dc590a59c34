//! user_kernels
