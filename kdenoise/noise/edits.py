"""What people do to a picture afterwards. Most edits change it and its clean version alike."""

import cv2
import numpy as np
from numpy.random import Generator

from kdenoise.noise.fields import enlarge, log_uniform, luma, uniforms
from kdenoise.pixels.ranges import from_unit, to_unit

type Pair = tuple[np.ndarray, np.ndarray]  # noisy and clean


def jpeg(image: np.ndarray, rng: Generator, lowest_quality: int = 70) -> np.ndarray:
    sampling = (
        cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444,
        cv2.IMWRITE_JPEG_SAMPLING_FACTOR_422,
        cv2.IMWRITE_JPEG_SAMPLING_FACTOR_420,
    )[rng.integers(3)]
    settings = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(lowest_quality, 99))]
    settings += [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, sampling]
    _, data = cv2.imencode(".jpg", from_unit(image[..., ::-1], np.dtype(np.uint8)), settings)
    decoded = np.asarray(cv2.imdecode(data, cv2.IMREAD_UNCHANGED))
    return to_unit(decoded.reshape(image.shape)[..., ::-1])


def eight_bits(image: np.ndarray) -> np.ndarray:
    return np.rint(np.clip(image, 0, 1) * 255) / 255


def resized(pair: Pair, rng: Generator) -> Pair:
    method = (cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_CUBIC)[rng.integers(3)]
    factor = log_uniform(1.05, 3, rng)
    planes = len(pair[0]) // pair[0].shape[1]  # those of a stack lie one below the other
    noisy, clean = (
        np.concatenate([enlarge(plane, factor, method) for plane in np.split(image, planes)])
        for image in pair
    )
    return noisy, clean


def toned(pair: Pair, rng: Generator) -> Pair:
    """Black and white, plain or with a tint such as sepia's, in three channels."""
    tint, midtones = np.zeros((2, 3), np.float32)
    if rng.random() < 0.8:
        tint = uniforms(-0.4, 0, 3, rng) * (rng.random() < 0.7)
        midtones = uniforms(-0.3, 0.3, 3, rng) * (rng.random() < 0.5)
    noisy, clean = (gray * (1 + tint + midtones * (1 - gray)) for gray in map(luma, pair))
    return noisy, clean


def brightened(pair: Pair, rng: Generator) -> Pair:
    gain, power = log_uniform(1, 3, rng), rng.uniform(0.6, 1)
    gain = min(gain, max(1, 0.6 / (float(pair[1].mean()) + 1e-6)))
    noisy, clean = (np.clip(image * gain + 0.01, 0.01, 1) ** power for image in pair)
    return noisy, clean
