//! Merging and deduplication.
