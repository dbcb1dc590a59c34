//! The producer of an LLVM bitcode file.
