"""Users' own files, and the modules that they import from beside them."""

import pickle
import sys

import pytest

from hubless.common.usercode import code_files, code_fingerprint, load_function


@pytest.fixture(autouse=True)
def _own_search_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return f"{folder}/mine.py:f"


@pytest.mark.parametrize(
    ("mine", "others"),
    [
        ("import helper\ndef f(): return helper.N", {}),
        ("def f():\n from helper import N\n return N", {}),
        ("import tools.x\ndef f(): return tools.x.N", {"tools/x.py": "from helper import N"}),
        (
            "from kit import N\ndef f(): return N",
            {"kit/__init__.py": "from .x import N", "kit/x.py": "from helper import N"},
        ),
    ],
    ids=["at the top", "in the function", "plain folder", "package"],
)
def test_each_file_gets_its_own_helper(tmp_path, mine, others):
    files = {"mine.py": mine, **others}
    names = [write(tmp_path / f"{n}", files | {"helper.py": f"N = {n}"}) for n in (1, 2)]
    functions = [load_function(name) for name in names]
    assert [function() for function in functions] == [1, 2]
    assert len(code_files(tmp_path / "1" / "mine.py")) == len(files) + 1


def test_an_edited_helper_is_run_anew(tmp_path):
    name = write(tmp_path, {"mine.py": "from helper import f", "helper.py": "f = lambda: 1"})
    before = code_fingerprint(name), load_function(name)()
    write(tmp_path, {"helper.py": "f = lambda: 2"})
    assert (before[1], load_function(name)()) == (1, 2)
    assert code_fingerprint(name) != before[0]


def test_an_installed_package_goes_before_a_neighbour(tmp_path):
    files = {
        "mine.py": "import numpy, json\nf = lambda: numpy.pi",
        "numpy.py": "",
        "json.py": "x",
    }
    assert load_function(write(tmp_path, files))() == pytest.approx(3.14159)


def test_a_pickle_may_name_a_neighbours_class(tmp_path):
    stored = b"cneighbour_of_a_pickle\nThing\n."
    mine = f"import pickle\nf = lambda: pickle.loads({stored})"
    name = write(tmp_path, {"mine.py": mine, "neighbour_of_a_pickle.py": "class Thing: pass"})
    thing = load_function(name)()
    assert pickle.loads(pickle.dumps(thing)).__name__ == "Thing"
