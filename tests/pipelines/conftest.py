import pytest
from support import ROOT

from hubless.data.images.dataset import DataSpec
from hubless.pipelines.planning.grid import model_plans
from hubless.pipelines.planning.planner import Planner
from hubless.pipelines.recipes.reading import load_recipe


@pytest.fixture(scope="session")
def models():
    """Gives the models that a recipe asks for, with these values of `--set`."""

    def plan_models(*overrides, recipe="standard", dataset="mini"):
        return model_plans(load_recipe(str(recipe), overrides), DataSpec(dataset))

    return plan_models


@pytest.fixture(scope="session")
def plan(models):
    """Gives the steps of a recipe by their names, without any data."""

    def plan_steps(*overrides, recipe="standard", dataset="mini"):
        planner = Planner(DataSpec(dataset), ROOT / "nowhere")
        return planner.plan(models(*overrides, recipe=recipe, dataset=dataset))

    return plan_steps


@pytest.fixture
def recipe_file(tmp_path):
    """Writes a recipe, and gives its path."""

    def write(text, name="r.toml"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write
