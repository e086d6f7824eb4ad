"""Scores on rainy and clean pairs, in the two forms that papers use."""

import numpy as np
from skimage.color import rgb2ycbcr

import kdenoise
from kdenoise.datasets.sources import read_pairs

FORMS = ("RGB", "luma")


def rgb_and_luma(model, folder):
    """Mean PSNR on folder/noisy against folder/clean: in RGB, and in the Y of BT.601's YCbCr.

    Without a model, the rainy images are scored as they are.
    """
    scores = []
    for noisy, clean in read_pairs(folder / "noisy", folder / "clean"):
        pair = clean.pixels, kdenoise.denoise(noisy.pixels, model) if model else noisy.pixels
        lumas = [rgb2ycbcr(image)[..., 0] for image in pair]
        scores.append((kdenoise.psnr(*pair), kdenoise.psnr(*lumas, data_range=255)))
    return np.mean(scores, axis=0)
