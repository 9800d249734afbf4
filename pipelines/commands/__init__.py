"""The commands. Each is the function `command` in the file that is named for it.

A command imports its work only when it is called, so that `--help` is quick.
"""

import importlib
from collections.abc import Callable

__all__: list[str] = []

COMMANDS = {
    "run": "Run a recipe from images to the report. The same command carries on where it stopped.",
    "train": "Train one network. The recipe gives what the flags don't. The same command resumes.",
    "extract": "Embed a data set's images, and write them as a feature file.",
    "import": "Convert other projects' feature files into one of ours, or join several networks'.",
    "evaluate": "Measure the few-shot accuracy of cached features.",
    "hubness": "Measure the hubness of a split, from exact nearest neighbours.",
    "search": "Find each query's best gallery rows, exactly, with or without a hubness reduction.",
    "fit": "Make a classifier from a few photos of each class, and test it on them.",
    "predict": "Label new photos or features, with a model or from a few examples of each class.",
    "report": "Turn stored results into a paper's tables and figures, and one HTML page.",
    "info": "Say what features, results, a run or a data set hold, and where they came from.",
    "list": "List the names that the other commands take.",
}
_FILES = {"import": "import_", "list": "list_"}  # Python has taken these names


def load_command(name: str) -> Callable[..., None]:
    module = importlib.import_module(f".{_FILES.get(name, name)}", __name__)
    command: Callable[..., None] = module.command
    return command
