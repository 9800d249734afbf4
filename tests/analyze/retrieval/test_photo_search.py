"""Photos and sentences in a search, and their page."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pytest import approx  # noqa: PT013
from scipy.spatial.distance import cdist
from tiny_models import write_tiny_siglip

from hubless.analyze import search
from hubless.extract import embed


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    return write_tiny_siglip(tmp_path_factory.mktemp("siglip"))


@pytest.fixture(autouse=True)
def _album(tmp_path, monkeypatch):
    """Three reddish and three bluish photos, and one more red one outside the album."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    names = [f"album/{kind}/{i}.png" for kind in ("red", "blue") for i in range(3)]
    for path in map(Path, [*names, "one.png"]):
        path.parent.mkdir(parents=True, exist_ok=True)
        colour = [0, 0, 200] if "blue" in path.parts else [200, 0, 0]
        Image.fromarray((colour + rng.integers(0, 50, (40, 40, 3))).astype(np.uint8)).save(path)


def test_one_command_finds_a_photos_matches_and_pictures_them(cli, weights):
    shown = cli("search", "album", "--query", "one.png", "--weights", weights).out
    page = Path("matches.html").read_text()
    assert "skewness" not in shown
    assert shown.index("red/") < shown.index("blue/")
    assert page.count("<img") == 7
    assert page.rindex("red/") < page.index("blue/")


def test_the_scores_are_the_cosines_of_the_embedded_photos(weights):
    search("album", "one.png", weights=weights, out="out")
    answers = pd.read_csv("out/neighbors.csv")
    vectors = embed(weights, ["one.png", *("album/" + answers.id)])["test"].features
    assert answers.score.to_numpy() == approx(
        1 - cdist(vectors[:1], vectors[1:], "cosine")[0], abs=1e-5
    )
    assert Path("out/matches.html").exists()


@pytest.mark.parametrize("query", ["album/red/1.png", "album/red"])
def test_a_photo_of_the_album_does_not_find_itself(weights, query):
    search("album", query, weights=weights, out="out")
    answers = pd.read_csv("out/neighbors.csv")
    assert "red/1.png" in set(answers["query"])
    assert (answers["query"] != answers.id).all()


def test_folders_are_the_classes_of_a_truth_by_labels(weights):
    row = search("album", truth="labels", k=2, weights=weights).iloc[0]
    assert (row.scored, row["recall@2"]) == (6, 100)


def test_a_sentence_is_a_query_and_stays_text(weights):
    search("album", "a <b>red</b> photo", weights=weights, html="page.html")
    assert "a &lt;b&gt;red&lt;/b&gt; photo" in Path("page.html").read_text()
    assert search("album", ["red", "a blue one."], weights=weights).queries.item() == 2


def test_a_feature_file_brings_its_network(weights):
    embed(weights, sorted(Path("album").rglob("*.png")), out="album.h5")
    for query in ("one.png", "something red"):
        search("album", query, weights=weights, out="a")
        search("album.h5", query, out="b")
        ours, theirs = (pd.read_csv(f"{out}/neighbors.csv").score.to_numpy() for out in "ab")
        assert ours == approx(theirs, abs=1e-5)


def test_photos_are_embedded_as_the_queries_of_a_feature_file_were(weights):
    embed(weights, ["one.png"], out="one.h5")
    assert search("album", "one.h5").n.item() == 6


def test_a_sentence_needs_a_network_with_text():
    Path("net.py").write_text("import torch\ndef flat(): return torch.nn.Flatten()\n")
    with pytest.raises(ValueError, match="no text"):
        search("album", "a red photo", backbone="net.py:flat", size=16)


def test_no_output_holds_an_absolute_path(tmp_path, weights):
    search(tmp_path / "album", tmp_path / "one.png", weights=weights, out="out", export="a.npz")
    texts = [Path("out", name).read_text() for name in ("matches.html", "neighbors.csv")]
    texts += [str(array) for array in np.load("a.npz").values()]
    assert not any(str(tmp_path) in text for text in texts)


def test_two_folders_of_one_name_keep_their_results(weights):
    for place, kind in (("a", "red"), ("b", "blue")):
        shutil.copytree(f"album/{kind}", f"{place}/new")
        search("album", f"{place}/new", weights=weights, out="out")
    assert sorted(pd.read_csv("out/search.csv")["query"]) == ["b/new", "new"]
