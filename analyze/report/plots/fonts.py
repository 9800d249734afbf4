"""Installed fonts for the characters that matplotlib's own lacks."""

from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.text import Text

from ....common.errors import log


def _has(family: str, character: str) -> bool:
    try:
        path = fontManager.findfont(FontProperties(family=[family]), fallback_to_default=False)
        return bool(font_manager.get_font(path).get_char_index(ord(character)))
    except (OSError, RuntimeError, ValueError):  # removed or damaged since it was listed
        return False


@cache
def _families() -> list[str]:
    """The installed families that have a regular face, with the sans-serif ones first."""
    # matplotlib lists the fonts once, so it misses any that were installed later.
    for path in set(font_manager.findSystemFonts()) - {font.fname for font in fontManager.ttflist}:
        with suppress(OSError, RuntimeError, ValueError):  # such as a font of bitmaps
            fontManager.addfont(path)
    regular = {f.name for f in fontManager.ttflist if f.style == "normal" and f.weight == 400}
    # The Last Resort font has a box for every character.
    usable = (name for name in regular if not name.replace(" ", "").startswith("LastResort"))
    return sorted(usable, key=lambda name: ("Sans" not in name, "Mono" in name, name))


@cache
def _family_with(character: str) -> str | None:
    return next((family for family in _families() if _has(family, character)), None)


def fit_fonts(figure: Figure) -> Figure:
    """Give each text the fonts that its characters need."""
    lacking = set()
    for text in figure.findobj(Text):
        families = list(text.get_fontfamily())
        for character in dict.fromkeys(text.get_text()):
            if character.isascii() or _has(families[0], character):
                continue
            family = _family_with(character)
            if family is None:
                lacking.add(character)
            elif family not in families:
                families.append(family)
        text.set_fontfamily(families)
    if lacking:
        _say_missing("".join(sorted(lacking))[:8])
    return figure


@cache  # so that it is said once
def _say_missing(characters: str) -> None:
    log.warning(
        f"No installed font has {characters}, so figures show boxes. Install one, such as Noto "
        "Sans for that script."
    )
