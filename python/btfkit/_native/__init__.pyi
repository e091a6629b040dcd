"""The Rust core. Private: the package's own modules are its only callers."""

__all__ = ["__version__"]
__version__: str
