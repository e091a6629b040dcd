//! The plan for reading and writing a value.
