//! A table as text: raw, JSON and C.
