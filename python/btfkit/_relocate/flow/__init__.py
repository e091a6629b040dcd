"""Which instructions would the verifier reach, given the values that a kernel puts in them?

`listing` joins an object's code, `explore` runs it on the values of `machine` to make a graph of
states, and `verdict` asks of that graph what a loader could avoid.
"""

from .explore import Facts, Reach, reach
from .listing import Listing

__all__ = ["Facts", "Listing", "Reach", "reach"]
