//! The kernel's rules, and the rewrites that satisfy them.
