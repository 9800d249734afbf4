"""The batched augmentations against torchvision's and Pillow's."""

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.stats import ks_2samp
from support import pictures, write_image
from torchvision.transforms import RandomResizedCrop
from torchvision.transforms import functional as tf

from hubless.data.images.dataset import DataSpec, open_dataset
from hubless.extract.devices import upload
from hubless.extract.preprocessing import PREPROCESSING
from hubless.extract.settings import Pretraining
from hubless.extract.training.augmentation import (
    Augmenter,
    BatchDraw,
    crop_and_flip,
    jitter,
    resized_crops,
)


@pytest.mark.parametrize("shape", [(84, 84), (500, 120)])
def test_crops_are_distributed_like_torchvisions(shape):
    torch.manual_seed(0)
    width, height = shape
    ours = resized_crops(
        BatchDraw.make(np.arange(2000), np.random.default_rng(0)), width, height, 0.08
    )
    image = torch.empty(3, height, width)
    theirs = np.array(
        [RandomResizedCrop.get_params(image, (0.08, 1), (3 / 4, 4 / 3)) for _ in ours]
    )
    for a, b in zip(ours.T, theirs.T[[1, 0, 3, 2]], strict=True):
        assert ks_2samp(a, b).pvalue > 0.001


@pytest.mark.parametrize("size", [16, 84])
def test_batched_cropping_is_pillows(size):
    images, boxes = pictures(0, 2, 84), [[10, 20, 50, 40], [0, 0, 84, 84]]
    ours = crop_and_flip(
        torch.tensor(images), torch.tensor(boxes).float(), torch.tensor([False, True]), size
    )
    for image, (x, y, w, h), result, step in zip(images, boxes, ours, (1, -1), strict=True):
        theirs = Image.fromarray(image).crop((x, y, x + w, y + h)).resize((size, size), 2)
        np.testing.assert_allclose(result.permute(1, 2, 0), np.asarray(theirs)[:, ::step], atol=1.1)


def test_padding_is_black():
    images = torch.tensor(pictures(0, 1))
    [result] = crop_and_flip(images, torch.tensor([[-2.0, 3, 16, 16]]), torch.tensor([False]), 16)
    assert (
        result.permute(1, 2, 0).numpy() == np.pad(images[0, 3:, :-2], ((0, 3), (2, 0), (0, 0)))
    ).all()


def test_jitter_is_torchvisions_in_each_images_order():
    images = torch.tensor(pictures(0, 2)).permute(0, 3, 1, 2).float()
    factors, orders = [[1.4, 0.7, 1.3], [0.6, 1.4, 0.8]], [[0, 1, 2], [2, 0, 1]]
    ours = jitter(images, torch.tensor(factors), torch.tensor(orders))
    steps = [tf.adjust_brightness, tf.adjust_contrast, tf.adjust_saturation]
    for image, factor, order, result in zip(images / 255, factors, orders, ours, strict=True):
        for kind in order:
            image = steps[kind](image, factor[kind])
        torch.testing.assert_close(result, image * 255, atol=0.05, rtol=0)


def test_large_images_are_cropped_from_the_original(tmp_path):
    # Stripes a pixel wide turn grey in any small copy, and survive a small crop of the file.
    stripes = np.tile(np.array([0, 255], np.uint8), (300, 150))
    write_image(tmp_path / "a" / "0.png", stripes)
    split = open_dataset(DataSpec(str(tmp_path))).split("test")
    augmenter = Augmenter(
        split, Pretraining(crop="resized"), PREPROCESSING["feat"], torch.device("cpu")
    )
    draw = BatchDraw.make(np.zeros(64, int), np.random.default_rng(0))
    batch = upload(augmenter.load(draw, 84), torch.device("cpu"))
    contrast = augmenter.finish(batch, 84).std((2, 3))[:, 0]
    assert contrast.max() > 0.8 > 0.2 > contrast.min()
    assert split.cache.pixels is None
