"""A recipe's keys are the commands' options."""

from pathlib import Path

import pytest
from support import ROOT

from hubless.analyze.evaluation.options import EvaluateOptions
from hubless.common.options import option
from hubless.pipelines.planning.files import options_in_key
from hubless.pipelines.recipes.schema import COMMAND_KEYS, DEFAULTS, KEYS, command_keys, full_key

# What the last release took without a section. A new option of the same name would make it unclear.
SHORT_KEYS = """
    gpus views size join frozen classifier tune auto dirichlet splits disjoint drop_small_classes k
    samples batch_size batches label_smoothing sizes size_epochs val_norm val_mean_images
    generations distill distill_temperature rotation mixup temperature head_lr_factor alpha epsilon
    ring_weight per_view
"""


class WithNewOptions(EvaluateOptions):
    novelty: float = option(0.5, "A new number.", le=1)
    prompts: Path | None = option(None, "A new file.")


NEW_KEYS = command_keys("evaluate", WithNewOptions, decided_by_the_run=["features"])


def test_a_new_option_is_a_key_with_its_default():
    assert NEW_KEYS["evaluate.novelty"].default == 0.5


def test_a_new_option_is_a_key_with_its_range():
    with pytest.raises(ValueError, match=r"novelty is 2\. It should be less than or equal to 1"):
        NEW_KEYS["evaluate.novelty"].checked("novelty", 2)


def test_an_option_that_names_a_file_enters_a_steps_key_by_its_content(tmp_path):
    def in_key(name, content):
        (tmp_path / name).write_text(content)
        value = NEW_KEYS["evaluate.prompts"].checked("prompts", str(tmp_path / name))
        return options_in_key({"prompts": value})

    assert in_key("a", "one") == in_key("b", "one") != in_key("a", "two")


def test_the_defaults_are_the_commands():
    assert DEFAULTS["evaluate.episodes"] == EvaluateOptions.declared()["episodes"].default


def test_keys_that_went_without_a_section_still_do():
    assert all(full_key(name, KEYS).endswith(f".{name}") for name in SHORT_KEYS.split())


def test_every_key_is_documented():
    page = (ROOT / "docs" / "recipes.md").read_text()
    # The page sends its reader to a command's own help for that command's options.
    others = [key for key in KEYS if key not in COMMAND_KEYS]
    assert [key for key in others if f"`{key.rpartition('.')[2]}`" not in page] == []
