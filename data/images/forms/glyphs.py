"""`glyphs`: a class is a character, and its samples vary in font and pose."""

import importlib.util
import random
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..source import Entry, Source

# Characters that look alike (c and C, A and Α, 9 and g, n and Π) appear only once.
CHARACTERS = {
    "train": "ABCDEFGHJKLMNOPRSTabdefg23456♠ΔΘΣΦλμДЖИЧ&@#%+=<±∞√←↑({!*¿½ÆÞ♥©«∇",
    "val": "UVZhi7ΞΨξШЮ?$§>≠→[~‡",
    "test": "QWXYmnrt8♣ΩσωЫЯ¶£€÷∫↓↔/»",
}
SAMPLES = 80
SIDE = 32
_FONTS = [
    *(
        f"DejaVu{family}{style}"
        for family, slant in [("Sans", "Oblique"), ("SansMono", "Oblique"), ("Serif", "Italic")]
        for style in ("", "-Bold", f"-{slant}", f"-Bold{slant}")
    ),
    "STIXGeneral",
]
_CANVAS = 2 * SIDE  # drawn large and shrunk, for smooth edges


def source() -> Source:
    spec = importlib.util.find_spec("matplotlib")  # importing it would take half a second
    assert spec is not None
    folder = Path(str(spec.origin)).parent / "mpl-data" / "fonts" / "ttf"
    fonts = [str(folder / f"{name}.ttf") for name in _FONTS]
    return Source("drawn from fonts", [*fonts, __file__], lambda: _entries(fonts))


def _entries(paths: list[str]) -> Iterator[Entry]:
    fonts = [ImageFont.truetype(path, 44, layout_engine=ImageFont.Layout.BASIC) for path in paths]
    for split, characters in CHARACTERS.items():
        for character in characters:
            label = re.sub("latin |letter ", "", unicodedata.name(character).lower())
            shapes = [_shape(character, font) for font in fonts]
            draw = random.Random(ord(character))
            for sample in range(SAMPLES):
                image = _pose(shapes[sample % len(shapes)], draw)
                yield Entry(split, label, f"{split}/{label}/{sample}", image)


def _shape(character: str, font: ImageFont.FreeTypeFont) -> Image.Image:
    """The character's ink, centred on the canvas."""
    large = Image.new("L", (2 * _CANVAS, 2 * _CANVAS))
    ImageDraw.Draw(large).text((_CANVAS, _CANVAS), character, 255, font, anchor="mm")
    ink = large.crop(large.getbbox())
    canvas = Image.new("L", (_CANVAS, _CANVAS))
    canvas.paste(ink, ((_CANVAS - ink.width) // 2, (_CANVAS - ink.height) // 2))
    return canvas


def _pose(shape: Image.Image, draw: random.Random) -> np.ndarray:
    """The shape under a random turn, shear, zoom and shift, in random colours."""
    angle = draw.uniform(-0.35, 0.35)  # radians
    shear = draw.uniform(-0.2, 0.2)
    zoom = np.diag([draw.uniform(0.85, 1.35), draw.uniform(0.85, 1.35)])
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    matrix = zoom @ turn @ np.array([[1, shear], [0, 1]])  # from output to input pixels
    centre = np.full(2, _CANVAS / 2)
    offset = centre - matrix @ (centre + np.array([draw.uniform(-8, 8), draw.uniform(-8, 8)]))
    coefficients = np.column_stack([matrix, offset]).ravel().tolist()
    posed = shape.transform(
        shape.size, Image.Transform.AFFINE, coefficients, Image.Resampling.BILINEAR
    )
    ink = np.asarray(posed.reduce(2))[..., None] / 255
    # Colours carry nothing about the class, so a network has to learn to ignore them.
    paper = np.array([draw.uniform(150, 255) for _ in range(3)])
    pen = np.array([draw.uniform(0, 110) for _ in range(3)])
    return (paper + ink * (pen - paper)).round().astype(np.uint8)
