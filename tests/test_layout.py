import ast
from collections import Counter

from support import ROOT

FOLDERS = ("common", "data", "analyze", "extract", "pipelines")


def test_no_two_classes_share_a_name():
    files = [path for folder in FOLDERS for path in (ROOT / folder).rglob("*.py")]
    statements = [node for path in files for node in ast.parse(path.read_bytes()).body]
    names = Counter(node.name for node in statements if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
