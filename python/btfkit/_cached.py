"""`functools.cached_property` as it is from Python 3.12 on."""

import functools
import sys
from contextlib import nullcontext
from typing import TYPE_CHECKING

__all__ = ["cached_property"]

if TYPE_CHECKING or sys.version_info >= (3, 12):
    from functools import cached_property
else:

    def cached_property(function):
        # One lock serves all instances: threads queue on it, and a fork can leave it held for good.
        described = functools.cached_property(function)
        described.lock = nullcontext()
        return described
