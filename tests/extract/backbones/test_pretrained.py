"""Hugging Face and timm models. Most are tiny, and lie in a folder."""

import shutil
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from tiny_models import TOWER, VIT

from hubless.data.features.featureset import FeatureSet
from hubless.data.images.options import NetworkOptions
from hubless.data.images.photos import find_photos
from hubless.extract import create_backbone, embed
from hubless.extract.checkpoints import save_model
from hubless.extract.loading import load_model
from hubless.extract.photos import embedder_for

CROPPED = {"size": {"shortest_edge": 40}, "crop_size": {"height": 32, "width": 32}}


@pytest.fixture(scope="module")
def photo(tmp_path_factory):
    coarse = np.random.default_rng(1).integers(0, 256, (4, 6, 3), dtype=np.uint8)
    path = tmp_path_factory.mktemp("photo") / "wide.png"
    Image.fromarray(coarse).resize((95, 64)).save(path)  # scaled, its margin is odd
    return path


def family(name):
    """A model, its processor, and the vector that its users take."""
    import transformers as t

    if name == "vit":  # a classifier, so its pooler has no weights
        model = t.ViTForImageClassification(t.ViTConfig(**VIT))
        processor = t.ViTImageProcessor(size={"height": 32, "width": 32})
        return model, processor, lambda x: model.vit(x).last_hidden_state[:, 0]
    if name == "convnext":
        config = t.ConvNextConfig(num_stages=2, hidden_sizes=[8, 16], depths=[1, 1])
        model = t.ConvNextModel(config)
        processor = t.ConvNextImageProcessor(size={"shortest_edge": 32}, crop_pct=0.8)
        return model, processor, lambda x: model(x).pooler_output
    if name == "efficientnet":  # its processor divides by the deviation twice
        config = t.EfficientNetConfig(width_coefficient=0.1, depth_coefficient=0.1, hidden_dim=128)
        model = t.EfficientNetForImageClassification(config)
        processor = t.EfficientNetImageProcessor(
            size={"height": 64, "width": 64},
            image_std=[0.48, 0.47, 0.47],
            include_top=True,
            resample=0,
        )
        for layer in model.modules():  # its own start is so small that every vector would be zero
            getattr(layer, "reset_parameters", lambda: None)()
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.running_var.fill_(0.15)
        return model, processor, lambda x: model.efficientnet(x).pooler_output
    if name == "siglip classifier":
        model = t.SiglipForImageClassification(t.SiglipConfig(text_config=TOWER, vision_config=VIT))
        processor = t.SiglipImageProcessor(size={"height": 32, "width": 32})
        return model, processor, lambda x: model.vision_model(x).last_hidden_state.mean(1)
    processor = t.CLIPImageProcessor(**CROPPED)
    if name == "clip tower":
        model = t.CLIPVisionModelWithProjection(t.CLIPVisionConfig(**VIT, projection_dim=8))
        return model, processor, lambda x: model(x).image_embeds
    config = t.CLIPConfig(text_config=TOWER, vision_config=VIT, projection_dim=8)
    if name == "clip classifier":
        model = t.CLIPForImageClassification(config)
        return model, processor, lambda x: model.vision_model(x).last_hidden_state[:, 1:].mean(1)
    model = t.CLIPModel(config)
    return (
        model,
        processor,
        lambda x: model.visual_projection(model.vision_model(x).pooler_output),
    )


def saved(name, folder):
    model, processor, reference = family(name)
    model.eval().save_pretrained(folder)
    processor.save_pretrained(folder)
    return f"hf:{folder}", lambda path: reference(
        processor(Image.open(path), return_tensors="pt").pixel_values
    ).detach()


def vector(weights, photo, **options):
    return embed(weights, [photo], **options)["test"].features


FAMILIES = ["vit", "convnext", "clip"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", [*FAMILIES, "clip tower", "clip classifier", "siglip classifier", "efficientnet"]
)
def test_each_family_gives_the_vector_that_its_users_take(tmp_path, photo, name):
    weights, reference = saved(name, tmp_path)
    np.testing.assert_allclose(vector(weights, photo), reference(photo), atol=0.02)


@pytest.mark.slow
@pytest.mark.parametrize("name", FAMILIES)
def test_each_family_takes_another_size(tmp_path, photo, name):
    weights, _ = saved(name, tmp_path)
    larger = embed(weights, [photo], size=48)
    assert larger.provenance["preprocess"]["size"] == 48
    assert not np.allclose(larger["test"].features, vector(weights, photo))


@pytest.mark.slow
@pytest.mark.parametrize("name", [*FAMILIES, "clip classifier"])
def test_each_family_loads_from_our_checkpoint_without_its_source(tmp_path, photo, name):
    weights, _ = saved(name, tmp_path / "source")
    expected = vector(weights, photo)
    save_model(tmp_path / "tuned.safetensors", load_model(weights, None))
    shutil.rmtree(tmp_path / "source")
    np.testing.assert_allclose(vector(tmp_path / "tuned.safetensors", photo), expected, atol=1e-6)


@pytest.mark.slow
def test_a_models_folder_needs_its_prefix(tmp_path, photo):
    saved("vit", tmp_path)
    with pytest.raises(ValueError, match="Name it hf:"):
        vector(tmp_path, photo)


@pytest.fixture
def oblong(tmp_path):
    """A model whose processor gives images that aren't square."""
    import transformers

    weights, _ = saved("vit", tmp_path)
    transformers.ViTImageProcessor(size={"height": 32, "width": 16}).save_pretrained(tmp_path)
    return weights


@pytest.mark.slow
def test_a_preprocessing_that_we_cannot_repeat_is_refused(oblong, photo):
    with pytest.raises(ValueError, match="isn't a resize and a square crop"):
        vector(oblong, photo)


@pytest.mark.slow
def test_a_named_preprocessing_stands_in_for_one_that_we_cannot_repeat(oblong, photo):
    assert vector(oblong, photo, preprocess="cifar").shape == (1, 16)


@pytest.mark.slow
def test_layers_without_weights_are_refused(tmp_path, photo):
    import transformers

    weights, _ = saved("vit", tmp_path)
    transformers.ViTConfig(**VIT | {"num_hidden_layers": 2}).save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="would be random"):
        vector(weights, photo)


@pytest.mark.slow
def test_a_model_of_text_is_refused(tmp_path, photo):
    import transformers

    transformers.BertConfig().save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="bert model, which doesn't turn an image"):
        vector(f"hf:{tmp_path}", photo)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "cause"), [("Siglip2Config", "NaFlex"), ("LlavaConfig", "language model that reads")]
)
def test_models_without_one_vector_for_a_square_are_named(tmp_path, photo, kind, cause):
    import transformers

    getattr(transformers, kind)().save_pretrained(tmp_path)
    with pytest.raises(ValueError, match=cause):
        vector(f"hf:{tmp_path}", photo)


@pytest.mark.parametrize("prefix", ["", "hf:", "timm:local-dir:"])
def test_a_folder_of_open_clip_is_named(tmp_path, photo, prefix):
    (tmp_path / "open_clip_config.json").write_text("{}")
    with pytest.raises(ValueError, match="open_clip's format"):
        vector(f"{prefix}{tmp_path}", photo)


@pytest.mark.slow
def test_the_crop_is_that_of_transformers_to_the_pixel(tmp_path, photo):
    import transformers

    view = load_model(saved("clip", tmp_path)[0], None).preprocess.view
    processor = transformers.CLIPImageProcessor(**CROPPED, do_normalize=False, do_rescale=False)
    theirs = processor(Image.open(photo), return_tensors="pt").pixel_values[0].permute(1, 2, 0)
    np.testing.assert_allclose(view.of(Image.open(photo)), theirs, atol=2)


@pytest.mark.slow
def test_features_made_without_the_projection_are_matched_without_it(tmp_path, photo):
    options = NetworkOptions(weights=saved("clip tower", tmp_path)[0])
    unprojected = load_model(options.weights, None)
    released = FeatureSet({}, provenance={"weights": unprojected.fingerprint})
    photos = find_photos([photo], in_classes=False)
    assert embedder_for(options, like=released).photos(photos).size == 16
    assert embedder_for(options).photos(photos).size == 8


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tag", "classes", "size"),
    [("laion2b", 512, 512), ("laion2b", 37, 24), ("laion2b_ft_in1k", 1000, 24)],
)
def test_timms_clip_keeps_its_projection_and_no_classifier(tmp_path, photo, tag, classes, size):
    import timm

    small = {"depth": 1, "embed_dim": 24}
    network = timm.create_model(f"vit_base_patch32_clip_224.{tag}", num_classes=classes, **small)
    timm.models._hub.save_for_hf(network, tmp_path, model_args=small, safe_serialization=True)
    assert vector(f"timm:local-dir:{tmp_path}", photo).shape == (1, size)


@pytest.mark.slow
def test_a_hubs_network_is_marked_and_its_folder_is_not_disclosed(tmp_path, photo):
    features = embed(saved("vit", tmp_path)[0], [photo])
    assert "pretrained" in features.provenance["may_have_seen_classes"]
    assert str(tmp_path) not in f"{features.name} {features.provenance}"


@pytest.fixture
def timm_vit(tmp_path):
    """The name of a small transformer of timm's, which lies in the folder `source`."""
    import timm

    network = timm.create_model("test_vit", num_classes=0)
    timm.models._hub.save_for_hf(network, tmp_path / "source", safe_serialization=True)
    return f"timm:local-dir:{tmp_path / 'source'}"


@pytest.mark.slow
def test_a_timm_transformer_takes_another_size(timm_vit, photo):
    assert not np.allclose(vector(timm_vit, photo, size=64), vector(timm_vit, photo))


@pytest.mark.slow
def test_a_timm_transformer_refuses_a_size_that_its_patches_do_not_fill(timm_vit, photo):
    with pytest.raises(ValueError, match=r"can't take images of 84 px.*divisible"):
        vector(timm_vit, photo, preprocess="plain")


@pytest.mark.slow
def test_a_resized_timm_transformer_loads_without_its_source(timm_vit, tmp_path, photo):
    expected = vector(timm_vit, photo, size=64)
    save_model(tmp_path / "tuned.safetensors", load_model(timm_vit, None, size=64))
    shutil.rmtree(tmp_path / "source")
    np.testing.assert_allclose(vector(tmp_path / "tuned.safetensors", photo), expected, atol=1e-6)


@pytest.mark.slow
def test_a_timm_backbone_takes_weights_that_were_trained_elsewhere(timm_vit, tmp_path, photo):
    state = create_backbone(timm_vit).state_dict()
    torch.save({"arch": "resnet18", "state_dict": state}, tmp_path / "w.pth")
    found = vector(tmp_path / "w.pth", photo, backbone="timm:test_vit", size=64)
    np.testing.assert_allclose(found, vector(timm_vit, photo, size=64), atol=1e-6)


@pytest.mark.slow
def test_timm_with_its_own_preprocessing(two):
    import timm

    features = embed("timm:resnet18.a1_in1k", two)["test"].features
    model = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    theirs = model(transform(Image.open(two / "a" / "00.png"))[None]).detach()
    np.testing.assert_allclose(features[:1], theirs, atol=1e-4)


@pytest.mark.slow
def test_dinov2_matches_its_own_library(photo):
    import transformers as t

    name = "facebook/dinov2-small"
    inputs = t.AutoImageProcessor.from_pretrained(name)(Image.open(photo), return_tensors="pt")
    theirs = t.AutoModel.from_pretrained(name)(**inputs).pooler_output.detach()
    ours = torch.from_numpy(vector(f"hf:{name}", photo))
    assert torch.cosine_similarity(ours, theirs) > 0.999


@pytest.mark.parametrize(("hub", "library"), [("hf", "transformers"), ("timm", "timm")])
def test_a_missing_library_is_named(photo, monkeypatch, hub, library):
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.delitem(sys.modules, f"hubless.extract.backbones.from_{library}", raising=False)
    with pytest.raises(ValueError, match=f"pip install {library}"):
        vector(f"{hub}:anything", photo)


@pytest.mark.slow
def test_a_hub_model_is_fine_tuned_and_then_needs_no_hub(cli, tmp_path, photos, photo):
    weights, _ = saved("vit", tmp_path / "source")
    before = vector(weights, photo)
    brief = ["--recipe", "smoke", "--set", "epochs=1", "--device", "cpu"]
    cli("train", "--dataset", photos, "--weights", weights, *brief, "--out", tmp_path / "tuned")
    shutil.rmtree(tmp_path / "source")
    after = vector(tmp_path / "tuned", photo)
    assert after.shape == before.shape
    assert not np.allclose(after, before)
