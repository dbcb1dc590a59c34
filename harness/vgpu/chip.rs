//! Chips as data.
