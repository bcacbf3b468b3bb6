"""Pillow's images, as plain pixels, so that no decoder of a file format meets untrusted bytes."""

from __future__ import annotations

from typing import Any

from .parts import Fields, Reader, Writer


def write_image(value: Any, writer: Writer) -> Fields:
    if value.mode in ("P", "PA"):  # Their pixels mean nothing without the palette.
        value = value.convert("RGBA")
    width, height = value.size
    return {"mode": value.mode, "width": width, "height": height, **writer.part(value.tobytes())}


def read_image(fields: Fields, reader: Reader) -> Any:
    from PIL import Image

    pixels, width, height = reader.part(fields), fields["width"], fields["height"]
    # Pillow takes the memory before it looks at the data. A pixel has at least one bit.
    if max(width, 1) * max(height, 1) > 8 * len(pixels) + 1:
        raise ValueError("its data is missing")
    return Image.frombytes(fields["mode"], (width, height), bytes(pixels))
