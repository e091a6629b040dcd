//! Decompression that Python's standard library lacks.
