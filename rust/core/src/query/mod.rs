//! Questions that touch every type of a table.
