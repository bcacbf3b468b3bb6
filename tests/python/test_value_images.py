import json

import pytest
from _cellkeep_values import CannotCross, decode, encode
from PIL import Image


def crossed(value):
    return decode(bytearray(b"".join(encode(value))))


@pytest.mark.parametrize("mode", ["1", "L", "RGB", "RGBA", "CMYK", "I", "F"])
def test_an_image_keeps_its_pixels(mode):
    image = Image.linear_gradient("L").resize((9, 5)).convert(mode)
    assert crossed(image) == image


def test_a_palette_is_applied():
    image = Image.new("RGB", (2, 2), "red").quantize()
    assert crossed(image).getpixel((1, 1)) == (255, 0, 0, 255)


def test_a_size_without_its_pixels_is_refused():
    claim = {"$cellkeep": "PIL.Image", "mode": "L", "width": 10**5, "height": 10**5}
    with pytest.raises(CannotCross, match="data is missing"):
        decode(json.dumps({**claim, "at": 0, "size": 0}).encode())
