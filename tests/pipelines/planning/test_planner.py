"""Which steps a recipe makes, and what their keys depend on."""

import re

import pytest
from support import FIXTURES, write_features

from hubless.pipelines.planning.estimates import training_cost
from hubless.pipelines.planning.selection import select

PRE = "conv4-64/pretrain"


@pytest.fixture
def changed(plan):
    """Gives the steps that these overrides add, or give another key."""

    def compare(*overrides, since=()):
        before = {name: step.key for name, step in plan(*since).items()}
        after = plan(*since, *overrides)
        return {name for name, step in after.items() if before.get(name) != step.key}

    return compare


def test_lists_make_a_grid(models):
    pretrained = {"conv4-64/pretrain", "conv4-64/pretrain-seed1"}
    names = {model.name for model in models("shots=2,3", "seed=0,1")}
    assert len(names - pretrained) == 2 * 2 * 2  # norms, shots and seeds
    assert {*pretrained, "conv4-64/protonet-zn-3shot-seed1"} <= names


def test_a_training_methods_parameters_are_its_settings(plan):
    steps = plan("rows.protonet.method=Wide=imp(alpha=[0.1,1])", "shots=1")
    plain = plan("rows.protonet.method=imp", "shots=1", "meta.alpha=0.1")
    assert steps["conv4-64/Wide-1shot/train-alpha=0.1"].key == plain["conv4-64/imp-1shot/train"].key


@pytest.mark.parametrize(
    ("override", "pattern"),
    [
        ("evaluate.episodes=7", r".*/(evaluate|auto)"),
        ("dirichlet=balanced,2", r".*/(evaluate|auto)"),
        ("tune=true", r".*/evaluate"),
        ("hubness.k=10", r".*/hubness"),
        ("hubness.reduce=all", r".*/hubness"),
        ("hubness.norm=zn", r".*/hubness"),
        ("views=2", r".*/(extract|evaluate|auto|hubness)"),
        ("size=96", r".*/(extract|evaluate|auto|hubness)"),
        ("meta.lr=0.5", r".*protonet.*"),
        ("pretrain.epochs=7", r".*"),
    ],
)
def test_a_setting_changes_exactly_the_steps_that_depend_on_it(plan, changed, override, pattern):
    assert changed(override) == {name for name in plan() if re.fullmatch(pattern, name)}


@pytest.mark.parametrize("override", ["meta.alpha=0.5", "pretrain.gpus=4", "tune=false", "views=1"])
def test_a_setting_that_decides_no_result_changes_no_step(changed, override):
    assert changed(override) == set()


def test_under_tuning_a_parameter_that_is_given_its_default_is_another_step(changed):
    since = ["tune=true", "evaluate.norm=whiten"]
    assert f"{PRE}/evaluate" in changed("evaluate.norm=whiten(shrinkage=5)", since=since)


def test_the_auto_row_changes_no_other_step(changed):
    assert changed("rows.pretrain.auto=true", since=["auto=false"]) == {f"{PRE}/auto"}


def test_what_only_the_auto_row_reads_is_embedded_apart(changed):
    narrow = ["rows.protonet.enabled=false", "evaluate.norm=zn", "splits=test", "auto=false"]
    assert changed("auto=true", since=narrow) == {f"{PRE}/extract-auto", f"{PRE}/auto"}


def test_the_auto_row_is_only_for_the_test_split(plan):
    assert f"{PRE}/auto" not in plan("splits=val")


@pytest.mark.parametrize(
    ("overrides", "splits"),
    [
        ("classifier=centroid", ["test"]),
        ("classifier=plda", ["train", "test"]),
        ("classifier=ridge tune=true", ["val", "test"]),
        ("hubness.norm=cl2n", ["train", "test"]),
    ],
)
def test_only_what_is_read_is_embedded(plan, overrides, splits):
    steps = plan("auto=false", "splits=test", "evaluate.norm=zn", *overrides.split())
    assert steps[f"{PRE}/extract"].job["splits"] == splits


def test_hubness_is_left_out_where_every_normalization_needs_an_episode(plan):
    assert f"{PRE}/hubness" not in plan("evaluate.norm=cs_l2")


def test_a_list_of_views_shares_the_training(changed):
    kinds = ("extract", "evaluate", "hubness", "auto")
    assert changed("rows.pretrain.views=1,6") == {f"{PRE}-6views/{kind}" for kind in kinds}


@pytest.mark.parametrize(
    ("small_epochs", "share"), [(2, (1 / 4 + 1 / 4 + 1 + 1) / 4), (9, 1 / 4)], ids=["some", "all"]
)
def test_small_images_count_as_less_work(models, small_epochs, share):
    def cost(*overrides):
        training = models("pretrain.epochs=4", *overrides)[0].first
        return training_cost(training, {"train": 100}, side=84)

    assert cost("sizes=42", f"size_epochs={small_epochs}") == pytest.approx(share * cost())


def test_own_code_is_keyed_by_content_and_arguments(plan, tmp_path):
    def keys(folder, code, argument):
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / "m.py").write_text(f"def f(x, alpha=1):\n    return {code}\n")
        steps = plan(f"evaluate.norm=Ours=l2+{tmp_path}/{folder}/m.py:f(alpha={argument})")
        return {steps[f"{PRE}/evaluate"].key, steps[f"{PRE}/hubness"].key}

    first = keys("a", "x", 2)
    assert keys("b", "x", 2) == first
    assert first.isdisjoint(keys("a", "x", 3) | keys("a", "-x", 2))


def test_own_code_is_keyed_with_its_helpers(plan, tmp_path):
    (tmp_path / "mine.py").write_text("def f(x):\n    import helper\n    return helper.g(x)\n")
    keys = set()
    for power in (1, 2):
        (tmp_path / "helper.py").write_text(f"def g(x):\n    return x ** {power}\n")
        keys.add(plan(f"evaluate.norm={tmp_path}/mine.py:f")[f"{PRE}/evaluate"].key)
    assert len(keys) == 2


def test_a_hub_model_is_its_own_backbone(plan):
    steps = plan("weights=hf:facebook/dinov2-small")
    assert "dinov2-small/pretrain/train" not in steps
    options = steps["dinov2-small/pretrain/extract"].job["options"]
    assert options["backbone"] == "hf:facebook/dinov2-small"


def test_a_local_hub_model_is_keyed_by_content(plan, tmp_path):
    keys = set()
    for content in "ab":
        (tmp_path / "model.safetensors").write_text(content)
        keys.add(plan(f"weights=hf:{tmp_path}")[f"{tmp_path.name}/pretrain/extract"].key)
    assert len(keys) == 2


def test_published_weights_are_keyed_by_content(plan, tmp_path):
    def key(name, content):
        (tmp_path / name).write_text(content)
        return plan(f"weights={tmp_path / name}")[f"{PRE}/extract"].key

    assert key("a.pth", "one") == key("b.pth", "one") != key("a.pth", "two")


def test_a_feature_file_is_keyed_by_content(plan, tmp_path):
    def key(seed, name):
        return plan(f"features=Mine={write_features(tmp_path / name, seed)}")["Mine/evaluate"].key

    assert key(0, "a.h5") == key(0, "b.h5") != key(1, "a.h5")


def test_a_setting_of_images_is_refused_beside_a_feature_file(plan, tmp_path):
    with pytest.raises(ValueError, match="views has no effect"):
        plan(f"features={write_features(tmp_path / 'a.h5')}", "views=2")


def test_a_feature_file_leaves_out_the_episodic_rows(models, tmp_path, log):
    found = models(f"features={write_features(tmp_path / 'a.h5')}")
    assert [model.row for model in found] == ["pretrain"]
    assert "Left out the row protonet" in log.text


@pytest.mark.parametrize("override", ["seed=1", "weights={}", "method=protonet"])
def test_an_ensemble_with_nothing_to_join_is_left_out(models, override, log):
    found = models(override.format(FIXTURES / "format1/run/weights.safetensors"), recipe="quick")
    assert {model.row for model in found} == {"pretrain", "protonet"}
    assert "Left out the row short" in log.text


def test_an_ensemble_with_nothing_to_join_is_refused_if_it_is_the_only_row(models):
    with pytest.raises(ValueError, match="several pre-trained networks"):
        models("seed=1", recipe="best")


@pytest.fixture(scope="module")
def paper(plan):
    return plan(recipe="zn-paper")


def test_rows_share_their_pretraining(paper):
    assert len([name for name in paper if name.endswith("pretrain/train")]) == 3


def test_a_pretraining_that_no_row_tests_is_not_embedded(paper):
    assert "resnet12/pretrain/extract" not in paper


def test_an_extraction_follows_all_of_its_candidates(paper):
    parents = paper["resnet12/imp-zn-5shot/extract"].parents
    assert [name.rpartition("=")[2] for name in parents] == ["16", "32", "64", "128", "256"]


def test_only_takes_a_tag_with_what_it_needs(paper):
    kinds = ("train", "extract", "evaluate", "hubness")
    assert [step.name for step in select(paper, ["table4"])] == [f"{PRE}/{k}" for k in kinds]


def test_only_takes_wildcards(paper):
    assert {step.name.split("/")[0] for step in select(paper, ["resnet12/*"])} == {"resnet12"}


def test_only_refuses_what_matches_nothing(paper):
    with pytest.raises(ValueError, match="Did you mean 'table"):
        select(paper, ["tabel4"])


def test_the_cheapest_table_comes_first(paper):
    order = select(paper, [])
    assert order[:4] == select(paper, ["table4"])
    names = [step.name for step in order]
    assert names.index("conv4-64/sen-5shot/evaluate") < names.index("resnet12/pretrain/train")
