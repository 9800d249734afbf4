import re
import tomllib

from support import ROOT


def test_the_light_group_is_the_dependencies_less_those_of_stage_one():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    plain = [entry.partition(";")[0] for entry in settings["project"]["dependencies"]]
    heavy = {"torch", "torchvision", "transformers", "faiss-gpu"}
    expected = [entry for entry in plain if re.match(r"[\w-]+", entry)[0] not in heavy]
    assert settings["dependency-groups"]["light"] == expected
