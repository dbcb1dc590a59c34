//! The instruction interpreter.
