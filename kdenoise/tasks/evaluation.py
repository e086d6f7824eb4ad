"""`evaluate`: PSNR, SSIM and M of a model on a set of images."""

import json
import math
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kdenoise.datasets.sources import Source, read_pairs, read_stacks
from kdenoise.files.atomic import refuse_existing
from kdenoise.noise.kinds import Noise
from kdenoise.pixels.axes import drop_equal_channels, planes
from kdenoise.pixels.metrics import psnr, ssim, ssim_mode
from kdenoise.pixels.ranges import check_nominal, fits_nominal, to_unit, white
from kdenoise.runtime.opening import Model
from kdenoise.support.tables import Table
from kdenoise.tasks.denoising import denoise


@dataclass(frozen=True)
class Score:
    """One image's figures. `seconds` is the time that denoising took."""

    name: str
    noisy_psnr: float
    psnr: float
    ssim: float
    seconds: float


@dataclass(frozen=True)
class Report(Table):
    """Each image's score, and their summary. It prints, and displays in Jupyter, as a table."""

    images: list[Score]

    def _mean(self, figure: str) -> float:
        return float(np.mean([getattr(image, figure) for image in self.images]))

    @property
    def noisy_psnr(self) -> float:
        return self._mean("noisy_psnr")

    @property
    def psnr(self) -> float:
        return self._mean("psnr")

    @property
    def ssim(self) -> float:
        return self._mean("ssim")

    @property
    def m(self) -> int:
        """The mode of SSIM, in whole percent."""
        return ssim_mode(image.ssim for image in self.images)

    def rows(self) -> list[list[str]]:
        def row(name: str, of: Score | Report) -> list[str]:
            return [name, f"{of.noisy_psnr:.2f}", f"{of.psnr:.2f}", f"{of.ssim:.4f}"]

        return [
            ["image", "noisy PSNR", "PSNR", "SSIM"],
            *(row(image.name, image) for image in self.images),
            row(f"mean of {len(self.images)}", self),
            ["M, the mode of SSIM", "", "", f"{self.m} %"],
        ]

    def to_json(self) -> str:
        """The report as JSON, in which the infinite PSNR of an exact match is null."""

        def finite(record: dict[str, Any]) -> dict[str, Any]:
            return {key: None if value == math.inf else value for key, value in record.items()}

        summary = {name: getattr(self, name) for name in ("noisy_psnr", "psnr", "ssim", "m")}
        images = [finite(asdict(image)) for image in self.images]
        return json.dumps({"summary": finite(summary), "images": images}, indent=2)


type Pairs = Iterator[tuple[str, np.ndarray, np.ndarray]]


def _synthetic(images: Source, noise: Noise, seed: int) -> Pairs:
    rng = np.random.default_rng(seed)
    for stack in read_stacks(images):
        check_nominal(stack.pixels)
        clean = to_unit(drop_equal_channels(stack.pixels))
        noisy = np.stack([noise(plane, rng) for plane in planes(clean)])
        yield stack.name, noisy.reshape(clean.shape), clean


def _real(noisy: Source, clean: Source) -> Pairs:
    for one, other in read_pairs(noisy, clean):
        # Floats in a sensor's own units have no white, so their reference's span is the peak.
        peak = white(one.pixels.dtype) if fits_nominal(one.pixels) else float(np.ptp(other.pixels))
        first, second = (np.divide(each.pixels, peak, dtype=np.float32) for each in (one, other))
        yield one.name, first, second


def _denoised(pairs: Pairs, model: Any) -> Iterator[tuple[str, Any, Any, Any, float]]:
    """For each plane: its name, the noisy, clean and denoised pixels, and its share of the time."""
    is_function = callable(model) and not hasattr(model, "layers")
    for name, noisy, clean in pairs:
        began = time.perf_counter()
        results = [*map(model, planes(noisy))] if is_function else planes(denoise(noisy, model))
        seconds = (time.perf_counter() - began) / len(results)
        for each in zip(planes(noisy), planes(clean), results, strict=True):
            yield name, *each, seconds


def evaluate(
    model: Model | Callable[[np.ndarray], np.ndarray] | None,
    clean_images: Source,
    noise: str | None = None,
    level: float | tuple[float, float] | None = None,
    *,
    noisy: Source | None = None,
    clip: bool = True,
    seed: int = 0,
    picture: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
) -> Report:
    """Score a model on clean images plus synthetic noise, or on noisy and clean pairs.

    Each image or stack is denoised as floats, and each plane is scored. As is usual in the
    literature, the result is first clipped between black and white, and not rounded.

    Args:
        model: As in `denoise` (None is the default), or any function of a float image.
        clean_images: A folder, a file, an array, or a list of them.
        noise: As in `add_noise`, or with its level: "speckle:0.1". By default, "gaussian:25".
        level: As in `add_noise`.
        noisy: In place of `noise`: the partners of the clean images, by file name or position.
        clip: Keep synthetic noise between black and white. Most papers do not.
        seed: The same seed gives the same noise.
        picture: Where to save a before and after picture of the first image.
        overwrite: Replace an existing picture.

    >>> import skimage.data
    >>> report = evaluate(None, skimage.data.camera(), "gaussian:25")
    >>> report.psnr > report.noisy_psnr + 8
    True
    """
    if noisy is None:
        pairs = _synthetic(clean_images, Noise.of(noise or "gaussian", level, clip), seed)
    elif noise is None and level is None:
        pairs = _real(noisy, clean_images)
    else:
        raise ValueError("give either a noise to add or the noisy images, and not both")
    if picture is not None:
        refuse_existing(Path(picture), overwrite)
    scores: list[Score] = []
    for name, degraded, clean, result, seconds in _denoised(pairs, model):
        result = np.clip(result, min(0, clean.min()), max(1, clean.max()))
        figures = psnr(clean, degraded), psnr(clean, result), ssim(clean, result)
        scores.append(Score(name, *figures, seconds))
        if picture is not None and len(scores) == 1:
            from kdenoise import plot

            plot.save(plot.comparison(degraded, result, clean), Path(picture))
    return Report(scores)
