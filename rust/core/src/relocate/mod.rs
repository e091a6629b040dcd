//! CO-RE matching, and minimal BTF.
