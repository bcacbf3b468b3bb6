"""Has matplotlib take the letters that a font lacks from other installed fonts.

No setting changes, and no font is searched for until a text needs one. The stock kernel runs this
file too.
"""

from __future__ import annotations

import sys
from typing import Any, Iterator

# Some of matplotlib's own have a box for every letter, or symbols in the places of letters.
OWN_TEXT_FONTS = ("DejaVuSans.ttf", "STIXGeneral.ttf")


class Fallbacks:
    def __init__(self, matplotlib: Any) -> None:
        self.matplotlib = matplotlib
        self.paths: list[str] = []
        self.in_no_font: set[str] = set()

    def candidates(self) -> Iterator[str]:
        """Not only from matplotlib's list, which lacks all that was installed after it was made."""
        fonts, own = self.matplotlib.font_manager, self.matplotlib.get_data_path()
        yield from (f"{own}/fonts/ttf/{name}" for name in OWN_TEXT_FONTS)
        listed = {str(font.fname) for font in fonts.fontManager.ttflist}
        paths = listed.union(fonts.findSystemFonts())
        yield from sorted(path for path in paths if not path.startswith(own))

    def add_fonts_for(self, letters: set[str]) -> None:
        offers = []
        for path in self.candidates():
            try:
                font = self.matplotlib.ft2font.FT2Font(path)
            except (OSError, RuntimeError, ValueError):
                continue
            has = {letter for letter in letters if font.get_char_index(ord(letter))}
            if has and font.scalable:
                is_upright = font.style_name in ("Regular", "Book")
                is_serif = "Serif" in font.family_name
                offers.append(((-len(has), not is_upright, is_serif), path, has))
        for _, path, has in sorted(offers, key=lambda offer: offer[0]):
            if has & letters:
                self.paths.append(path)
                letters = letters - has
        self.in_no_font |= letters

    def cover(self, text: str, properties: Any) -> None:
        fonts = self.matplotlib.font_manager
        letters = {letter for letter in set(text) - self.in_no_font if letter.isprintable()}
        for path in fonts.fontManager._find_fonts_by_props(properties):
            font = fonts.get_font(path)
            letters = {letter for letter in letters if not font.get_char_index(ord(letter))}
        if letters:
            self.add_fonts_for(letters)


def warn_once(logger: Any) -> None:
    """matplotlib names a missing font again for each text that it measures or draws."""
    said = set()

    def is_new(record: Any) -> bool:
        if record.levelname != "WARNING":
            return True
        message = record.getMessage()
        was_said = message in said
        said.add(message)
        return not was_said

    logger.addFilter(is_new)


def fall_back_to_installed(text_module: Any) -> None:
    """For `matplotlib.text`, once it is imported. Before version 3.6, a text has only one font."""
    matplotlib = sys.modules["matplotlib"]
    warn_once(matplotlib.font_manager._log)
    manager, text_class = matplotlib.font_manager.FontManager, text_module.Text
    find, prepare = manager._find_fonts_by_props, text_class._preprocess_math
    fallbacks = Fallbacks(matplotlib)

    def find_with_fallbacks(
        self: Any, prop: Any, fontext: str = "ttf", *more: Any, **options: Any
    ) -> Any:
        paths = find(self, prop, fontext, *more, **options)
        if fontext != "ttf":
            return paths
        found = set(map(str, paths))
        return [*paths, *(path for path in fallbacks.paths if path not in found)]

    def prepare_with_fonts(self: Any, s: str) -> Any:
        if not s.isascii():
            fallbacks.cover(s, self.get_fontproperties())
        return prepare(self, s)

    manager._find_fonts_by_props = find_with_fallbacks
    text_class._preprocess_math = prepare_with_fonts
    # A block may install a font.
    shell = sys.modules["IPython"].get_ipython()
    shell.events.register("pre_execute", lambda: fallbacks.in_no_font.clear())
