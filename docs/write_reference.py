"""Write the manual's reference from the declarations in the source. `make docs` runs this."""

import importlib
import inspect
import re
import textwrap
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import typer

from hubless.analyze.methods.base import Method, literal
from hubless.analyze.methods.classifiers import CLASSIFIERS
from hubless.analyze.methods.norms import NORMS
from hubless.analyze.methods.reductions import REDUCTIONS
from hubless.extract.training.methods import METHODS
from hubless.pipelines.commands import COMMANDS, load_command

FOLDER = Path(__file__).parent / "reference"
PUBLIC_MODULES = ("analyze", "analyze.report", "analyze.sklearn", "data", "extract")
NOTICE = (
    "<!-- `make docs` writes this page from the source. Edit the declarations, not the page. -->"
)


def pages() -> dict[str, str]:
    """The text of each page, by its file's name."""
    blocks = {"commands.md": _commands(), "python.md": _functions(), "methods.md": _methods()}
    return {name: "\n\n".join([NOTICE, *page]) + "\n" for name, page in blocks.items()}


def _commands() -> Iterable[str]:
    yield "# Commands"
    yield (
        "`hubless COMMAND --help` prints the same on a terminal. A `LIST` is separated by commas. "
        "The exit status is 0 after success, 2 after a mistake in the input, and otherwise 1."
    )
    for name, summary in COMMANDS.items():
        app = typer.Typer(add_completion=False)
        app.command()(load_command(name))
        yield f"## hubless {name}"
        yield summary
        flags = typer.main.get_command(app).params
        yield _table(["Argument", "Meaning"], [_flag_row(flag) for flag in flags])


def _flag_row(flag: Any) -> list[str]:
    if flag.param_type_name == "argument":
        usage = flag.metavar or flag.name.upper()
    else:
        usage = f"{flag.opts[0]} {flag.metavar or ''}".strip()
    meaning = re.sub(r"\[default: (.*)\]$", r"The default is `\1`.", flag.help)
    if flag.required:
        meaning += " It is required."
    return [f"`{usage}`", meaning]


def _functions() -> Iterable[str]:
    yield "# Python functions"
    yield "`help()` shows the same in Python. [Use it from Python](../api.md) has examples."
    for short_name in PUBLIC_MODULES:
        module = importlib.import_module(f"hubless.{short_name}")
        yield f"## {module.__name__}"
        for name in module.__all__:
            yield f"### {name}"
            yield f"```text\n{_call(name, getattr(module, name))}\n```"
            yield from _docstring(inspect.getdoc(getattr(module, name)) or "")


def _call(name: str, function: Callable[..., Any]) -> str:
    """The parameters that may be given by position. Keywords are left to the table."""
    parameters = inspect.signature(function).parameters.values()
    shown = [
        str(parameter.replace(annotation=parameter.empty))
        for parameter in parameters
        if parameter.kind is not parameter.KEYWORD_ONLY
    ]
    if len(shown) < len(parameters):
        shown.append("**keywords")
    return f"{name}({', '.join(shown)})"


def _docstring(text: str) -> Iterable[str]:
    """Turn a docstring in NumPy's style into blocks of Markdown."""
    introduction, *sections = re.split(r"\n\n([A-Z][\w ]+)\n-{3,}\n", text)
    yield introduction
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title == "Examples":
            yield f"```pycon\n{body}\n```"
        elif title in ("Parameters", "Attributes"):
            rows = [_parameter_row(heading, meaning) for heading, meaning in _entries(body)]
            yield _table([title.removesuffix("s"), "Type", "Meaning"], rows)
        elif title in ("Returns", "Raises"):
            for heading, meaning in _entries(body):
                yield f"**{title}:** {heading}. {meaning}"
        else:
            yield f"**{title}:** {body}"


def _entries(section: str) -> list[tuple[str, str]]:
    """Each line of a section that isn't indented, with the indented lines below it."""
    entries = re.findall(r"^(\S.*)\n((?: +.*\n?)+)", section, re.MULTILINE)
    return [(heading, " ".join(textwrap.dedent(lines).split())) for heading, lines in entries]


def _parameter_row(heading: str, meaning: str) -> list[str]:
    name, _, kind = heading.partition(" : ")
    return [f"`{name}`", kind, meaning]


def _methods() -> Iterable[str]:
    yield "# Methods"
    yield (
        "`hubless list` prints the same on a terminal. A parameter is set by "
        "[spelling the method](../evaluate.md#spelling-a-method), as in `ridge(alpha=0.1)`."
    )
    registries = {
        "Normalizations": NORMS,
        "Classifiers": CLASSIFIERS,
        "Hubness reductions": REDUCTIONS,
        "Training methods": METHODS,
    }
    for title, registry in registries.items():
        yield f"## {title}"
        for name, method in registry.items():
            yield f"### {name}"
            yield from _method(method)


def _method(method: type[Method]) -> Iterable[str]:
    sentences = [method.summary(), *method.notes()]
    if method.citation:
        sentences.append(f"({method.citation})")
    yield " ".join(sentences)
    rows = [
        [
            f"`{name}`",
            declared.unset or literal(declared.default),
            declared.range,
            ", ".join(map(literal, declared.grid)),
            declared.help,
        ]
        for name, declared in method.parameters().items()
    ]
    if rows:
        yield _table(["Parameter", "Default", "Takes", "`--tune` tries", "Meaning"], rows)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(_cell, line))} |" for line in lines)


def _cell(text: str) -> str:
    """Keep a bar out of the table's syntax, in a way that GitHub and MkDocs show alike."""
    text = re.sub(r"`[^`]*`", lambda code: code[0].replace("|", "` or `"), text)
    return text.replace("|", r"\|")


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for file_name, page_text in pages().items():
        (FOLDER / file_name).write_text(page_text, encoding="utf-8")
