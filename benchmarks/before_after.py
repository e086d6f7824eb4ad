"""Make the README's picture: a phone photo and a dim microscope image, before and after.

python benchmarks/before_after.py docs/before_after.jpg
"""

import sys

import cv2
import numpy as np
import skimage.data
from PIL import Image

import kdenoise

SIDE = 300


def phone():
    # A photo at full size is softer than a reduced one, and a noisy one was taken in dim light.
    scene = cv2.resize(
        skimage.data.astronaut()[20:220, 125:325], (SIDE, SIDE), None, 0, 0, cv2.INTER_CUBIC
    )
    noisy = kdenoise.add_noise((scene * 0.8 + 8).astype(np.uint8), "phone", 24, seed=3)
    return noisy, kdenoise.denoise(noisy)


def microscope():
    stain = 1 - skimage.data.immunohistochemistry()[:SIDE, :SIDE, 2] / np.float32(255)
    noisy = kdenoise.add_noise(0.02 + stain**3, "microscope", 8, seed=2, clip=False)
    shown = (np.clip(each, 0, 1)[..., None] ** 0.9 for each in (noisy, kdenoise.denoise(noisy)))
    return [(each * [110, 255, 130]).astype(np.uint8) for each in shown]


if __name__ == "__main__":
    gap = np.full((SIDE, 6, 3), 255, np.uint8)
    panels = [part for panel in (*phone(), *microscope()) for part in (panel, gap)]
    Image.fromarray(np.hstack(panels[:-1])).save(sys.argv[1], quality=88, subsampling=0)
