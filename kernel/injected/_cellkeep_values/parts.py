"""The binary parts that follow a value's JSON, and what every kind of value is given."""

from __future__ import annotations

from typing import Any, Callable, Dict

# The members of a tagged object.
Fields = Dict[str, Any]

ALIGNMENT = 64


class CannotCross(TypeError):
    """A value cannot be turned into bytes, or these bytes into a value."""

    where = ""  # As subscripts, from the outermost value.

    def __str__(self) -> str:
        return super().__str__() + (f" (at {self.where})" if self.where else "")


def padding_after(size: int) -> int:
    return -size % ALIGNMENT


class Writer:
    def __init__(
        self, to_json: Callable[[Any, Writer], Any], pickles: bool, keeps_attributes: bool = False
    ) -> None:
        self.to_json = to_json
        self.pickles = pickles
        self.keeps_attributes = keeps_attributes  # Whether a dataclass is a namespace, or a dict.
        self.pieces: list[memoryview] = []
        self.size = 0

    def nested(self, value: Any) -> Any:
        """What stands for a value inside another."""
        return self.to_json(value, self)

    def part(self, *buffers: Any) -> Fields:
        """Adds buffers of bytes, uncopied, as one part. Gives the fields that locate it."""
        start = self.size + padding_after(self.size)
        for buffer in (bytes(start - self.size), *buffers):
            piece = memoryview(buffer)
            if piece.nbytes:
                self.pieces.append(piece.cast("B"))
                self.size += piece.nbytes
        return {"at": start, "size": self.size - start}


class Reader:
    def __init__(self, parts: memoryview, total_size: int, trusted: bool) -> None:
        self.parts = parts
        self.total_size = total_size
        self.trusted = trusted
        self.unread = len(parts)

    def part(self, fields: Fields) -> memoryview:
        start, size = fields["at"], fields["size"]
        self.unread -= size  # Or one part, named many times, could fill the memory.
        if start < 0 or size < 0 or self.unread < 0 or start + size > len(self.parts):
            raise ValueError("its data is missing")
        return self.parts[start : start + size]
