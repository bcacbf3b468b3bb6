"""Values as bytes, for the caller and for either kernel. docs/internals/formats.md has the format.

A kernel gets these files from the library, and its Python may be as old as 3.8.
"""

from .parts import CannotCross
from .tree import decode, encode

__all__ = ["CannotCross", "decode", "encode"]
