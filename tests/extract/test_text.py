"""Class names and sentences, through a tiny SigLIP."""

import numpy as np
import pytest
import torch
from support import write_classes
from tiny_models import write_tiny_siglip

from hubless.data import load_features
from hubless.data.images.options import NetworkOptions
from hubless.extract import embed
from hubless.extract.photos import embedder_for

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def siglip(tmp_path_factory):
    return write_tiny_siglip(tmp_path_factory.mktemp("siglip"))


@pytest.fixture(scope="module")
def embedder(siglip):
    return embedder_for(NetworkOptions(weights=siglip, device="cpu"))


def test_a_sentence_is_in_lower_case_and_padded_to_the_full_length(siglip, embedder):
    import transformers as t

    folder = siglip.removeprefix("hf:")
    tokens = t.AutoTokenizer.from_pretrained(folder)(
        ["a wren"], padding="max_length", max_length=64, return_tensors="pt"
    )
    theirs = t.AutoModel.from_pretrained(folder).text_model(tokens.input_ids).pooler_output
    expected = torch.nn.functional.normalize(theirs).detach()
    found = embedder.sentences(["A Wren", "a much longer sentence"])
    np.testing.assert_allclose(found[:1], expected, atol=1e-6)


def test_a_prototype_is_the_mean_direction_of_its_sentences(embedder):
    text = embedder.text(["sea_lake", "wren"], ["a {}.", "{} from above"])
    total = embedder.sentences(["a sea lake.", "sea lake from above"]).sum(0)
    np.testing.assert_allclose(text.vectors[0], total / np.linalg.norm(total), atol=1e-6)
    assert text.names.tolist() == ["sea_lake", "wren"]
    assert text.scale == pytest.approx(np.exp(4))


def test_a_sentence_that_is_cut_is_reported(embedder, log):
    embedder.sentences(["long " * 20])
    assert "reads only 64 tokens" in log.text


def test_extract_stores_the_text_of_the_folders_names(cli, siglip, embedder, birds, tmp_path):
    cli("extract", "--dataset", birds, "--weights", siglip, "--out", tmp_path / "f.h5")
    stored = load_features(tmp_path / "f.h5").text
    np.testing.assert_allclose(stored.vectors, embedder.text(["a", "b"]).vectors, atol=1e-6)


def test_extract_takes_names_and_templates(cli, siglip, embedder, birds, tmp_path):
    (tmp_path / "names.csv").write_text("folder,name\nb,robin\na,wren\n")
    flags = ["--names", tmp_path / "names.csv", "--template", "a {}, a bird", "--template", "{}"]
    cli("extract", "--dataset", birds, "--weights", siglip, *flags, "--out", tmp_path / "f.h5")
    stored = load_features(tmp_path / "f.h5").text
    expected = embedder.text(["wren", "robin"], ["a {}, a bird", "{}"])
    np.testing.assert_allclose(stored.for_classes(["a", "b"]), expected.vectors, atol=1e-6)


def test_labels_that_are_codes_give_no_text(siglip, tmp_path, log):
    folder = write_classes(tmp_path / "coded", ["n01532829", "n01558993"], 1)
    assert embed(siglip, folder).text is None
    assert "aren't words" in log.text


def test_names_need_a_model_that_reads_text(checkpoint, birds):
    with pytest.raises(ValueError, match="only images, and no text"):
        embed(checkpoint, birds, names=["wren", "robin"])


def test_a_template_needs_a_place_for_the_name(birds):
    with pytest.raises(ValueError, match="no place for the class's name"):
        embed("unused", birds, template="a photo")
