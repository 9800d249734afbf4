"""Text as LaTeX prints it, and how wide it then is."""

import re
import unicodedata

_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\`{}",
    # After a line break, these two would be read as its arguments.
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "−": "$-$",
    "–": r"\textendash{}",
    "…": r"\dots{}",
    "Δ": r"$\Delta$",
    "α": r"$\alpha$",
    "β": r"$\beta$",
    "λ": r"$\lambda$",
    "†": r"$^\dagger$",
    "‡": r"$^\ddagger$",
    "“": "``",
    "”": "''",
    "′": "$'$",
    "ß": r"\ss{}",
    "ø": r"\o{}",
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030c\u0327\u030a", "`'^~\"vcr", strict=True))
# Widths in Computer Modern, in ems, rounded up. Times, which many venues use, is narrower.
_WIDTHS = {
    " fijl.,:;'!|[]": 0.31,
    "rst()-I_": 0.4,
    "mwM%&@": 0.9,
    "W": 1.03,
    "±+−=<>×Δ": 0.79,
    "bdhnpuk": 0.56,
}
_EMS = {character: width for characters, width in _WIDTHS.items() for character in characters}
_CAPITAL = 0.74
_OTHER = 0.5
_CODE_POINT = 4.2  # as in [U+732B]


def latex_text(text: str) -> str:
    """Any text, such that LaTeX prints it as it is."""
    escaped = "".join(map(_escaped, text))
    escaped = re.sub(r"(?<=\d) \\%", r"\\,\\%", escaped)
    return re.sub(r"-(?=-)", "-{}", escaped)  # two hyphens would become a dash


def _escaped(character: str) -> str:
    if character in _LATEX:
        return _LATEX[character]
    if character.isascii():
        return character if character.isprintable() else " "
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    return f"{{[}}U+{ord(character):04X}]"  # pdflatex would stop at it


def ems(text: str) -> float:
    """About how wide a text is printed."""
    width = 0.0
    for character in text:
        if "U+" in _escaped(character):
            width += _CODE_POINT
        else:
            width += _EMS.get(character, _CAPITAL if character.isupper() else _OTHER)
    return width
