//! Copying types from one table into another.
