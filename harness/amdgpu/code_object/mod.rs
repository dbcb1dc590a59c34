//! Reads AMDGPU code objects.
