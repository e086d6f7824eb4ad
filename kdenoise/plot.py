"""Pictures of results and of training. Each function takes arrays and returns a figure."""

from __future__ import annotations

import csv
import io
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import matplotlib.figure
import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from kdenoise.files.atomic import replacing
from kdenoise.pixels.axes import Layout, planes
from kdenoise.pixels.metrics import psnr, ssim_mode
from kdenoise.pixels.ranges import fits_nominal, to_unit, white

if TYPE_CHECKING:
    import keras

_PANEL = 2.6  # inches
_MOST_SHOWN = 1000  # pixels on a panel's side; the zoomed crop has the detail


class Figure(matplotlib.figure.Figure):
    """A figure that shows itself in Jupyter, and that pyplot does not keep alive."""

    def _repr_jpeg_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="jpeg", dpi=90, pil_kwargs={"quality": 88})
        return buffer.getvalue()


def save(figure: matplotlib.figure.Figure, path: str | os.PathLike[str]) -> None:
    """Write a figure in the format that the suffix names.

    >>> save(ssim_histogram([0.8, 0.9]), "histogram.png")
    """
    with replacing(Path(path)) as draft:
        figure.savefig(draft, dpi=130, format=draft.suffix[1:] or "png")


def _first_plane(image: np.ndarray) -> np.ndarray:
    image = np.asarray(image)
    return planes(Layout.of(image.shape).stacks(image)[0])[0]


def _grid(rows: int, columns: int, aspect: float) -> tuple[Figure, np.ndarray]:
    height = _PANEL * (min(1.5, max(0.4, aspect)) + rows - 1) + 0.35
    figure = Figure(figsize=(_PANEL * columns, height), layout="constrained")
    ratios = [min(1.5, max(0.4, aspect)), 1][:rows]
    return figure, figure.subplots(rows, columns, squeeze=False, height_ratios=ratios)


def _show(axes: Axes, plane: np.ndarray, limits: tuple[float, float], title: str = "") -> None:
    step = 1 + max(plane.shape) // _MOST_SHOWN
    shown = (plane[::step, ::step].astype(np.float32) - limits[0]) / (limits[1] - limits[0] or 1)
    shown = np.clip(shown if shown.shape[-1] == 3 else shown[..., 0], 0, 1)
    axes.imshow(shown, "gray", vmin=0, vmax=1, extent=(0, plane.shape[1], plane.shape[0], 0))
    axes.set_title(title, fontsize=10)
    axes.set_axis_off()


def _limits(plane: np.ndarray) -> tuple[float, float]:
    """Black and white for display: nominal for photos, and the data's own for anything else."""
    if plane.dtype == np.uint8 or (
        plane.dtype.kind == "f" and fits_nominal(plane) and plane.max() > 0.2
    ):
        return 0, white(plane.dtype)
    low, high = np.percentile(plane, (0.1, 99.9))
    return float(low), float(high)


def _around_zero(difference: np.ndarray) -> tuple[float, float]:
    spread = 3 * float(difference[::3, ::3].std()) or 1
    return -spread, spread


def _row(panels: Mapping[str, tuple[np.ndarray, tuple[float, float]]]) -> Figure:
    height, width = next(iter(panels.values()))[0].shape[:2]
    figure, axes = _grid(1, len(panels), height / width)
    for each, (title, (plane, limits)) in zip(axes[0], panels.items(), strict=True):
        _show(each, plane, limits, title)
    return figure


def comparison(
    noisy: np.ndarray,
    denoised: np.ndarray,
    clean: np.ndarray | None = None,
    *,
    zoom: tuple[int, int, int] | None = None,
) -> Figure:
    """Noisy, denoised and the removed noise, above a zoomed crop of each.

    With `clean`, the titles give PSNR. `zoom` is the crop's (top, left, side).

    >>> len(comparison(np.random.rand(64, 64), np.full((64, 64), 0.5)).axes)
    6
    """
    noisy, denoised = _first_plane(noisy), _first_plane(denoised)
    height, width = noisy.shape[:2]
    side = max(1, min(height // 4, width // 4, 200))
    top, left, side = zoom or ((height - side) // 2, (width - side) // 2, side)
    titles = ["noisy", "denoised", "removed noise, amplified"]
    if clean is not None:
        for index, image in enumerate((noisy, denoised)):
            titles[index] += f", {psnr(to_unit(_first_plane(clean)), to_unit(image)):.1f} dB"
    removed = np.subtract(noisy, denoised, dtype=np.float32)
    shown = zip(
        (noisy, denoised, removed), [_limits(denoised)] * 2 + [_around_zero(removed)], strict=True
    )
    figure, axes = _grid(2, 3, height / width)
    for (whole, crop), title, (plane, limits) in zip(axes.T, titles, shown, strict=True):
        _show(whole, plane, limits, title)
        whole.add_patch(Rectangle((left, top), side, side, fill=False, edgecolor="gold"))
        _show(crop, plane[top : top + side, left : left + side], limits)
    return figure


def ssim_histogram(scores: Iterable[float] | Any) -> Figure:
    """The histogram of SSIM in whole percent, with its mode M. Takes scores, or a report.

    >>> ssim_histogram([0.8, 0.8, 0.9]).axes[0].get_title()
    'M = 80 %'
    """
    values = [getattr(each, "ssim", each) for each in getattr(scores, "images", scores)]
    percents, counts = np.unique(np.rint(100 * np.array(values)), return_counts=True)
    mode = ssim_mode(values)
    figure = Figure(figsize=(5, 3), layout="constrained")
    axes = figure.subplots()
    axes.bar(percents, counts, color=["C1" if each == mode else "C0" for each in percents])
    axes.set(xlabel="SSIM, %", ylabel="images", title=f"M = {mode} %")
    return figure


def history(logs: Mapping[str, Sequence[float]] | str | os.PathLike[str] | Any) -> Figure:
    """Training curves, with N2BeC's stages marked. Takes what `fit` returns, or a history file.

    >>> history({"loss": [3, 2, 1], "stage": [0, 1, 2]}).axes[0].get_xlabel()
    'epoch'
    """
    if isinstance(logs, str | os.PathLike):
        rows = list(csv.DictReader(Path(logs).read_text().splitlines()))
        logs = {name: [float(row[name] or "nan") for row in rows] for name in rows[0]}
    curves = dict(getattr(logs, "history", logs))
    unit = "step" if "step" in curves else "epoch"
    along = curves.pop("step", None) or range(1, len(curves["loss"]) + 1)
    stages = curves.pop("stage", [])
    groups = [[name for name in curves if ("psnr" in name) == wanted] for wanted in (False, True)]
    groups = [names for names in groups if names]
    figure = Figure(figsize=(5 * len(groups), 3), layout="constrained")
    for axes, names in zip(figure.subplots(1, len(groups), squeeze=False)[0], groups, strict=True):
        for name in (name for name in names if any(curves[name])):
            axes.plot(along, [value or np.nan for value in curves[name]], ".-", label=name)
        for stage in dict.fromkeys(stages):
            start = along[list(stages).index(stage)]
            label = ("initial", "convergence", "recursive")[min(int(stage), 2)]
            axes.axvline(start, color="0.6", linestyle=":")
            axes.text(start, 0.98, f" {label}", transform=axes.get_xaxis_transform(), **_STAGE_TEXT)
        axes.set_xlabel(unit)
        axes.legend(fontsize=8)
    return figure


_STAGE_TEXT: dict[str, Any] = {"rotation": 90, "va": "top", "color": "0.4", "fontsize": 8}


def inside_n2bec(trainer: keras.Model, noisy: np.ndarray) -> Figure:
    """X, its blur Y_b, f_D(X) and the extracted noise ñ.

    >>> import kdenoise
    >>> trainer = kdenoise.N2BeC(kdenoise.build_fast_unet(), kdenoise.build_noise_extractor(), 1)
    >>> len(inside_n2bec(trainer, np.random.rand(32, 32, 3)).axes)
    4
    """
    image, blurred, denoised, noise = trainer.explain(_first_plane(noisy))
    unit = (0, 1)
    return _row(
        {
            "X": (image, unit),
            "$Y_b$, its blur": (blurred, unit),
            "$f_D(X)$": (denoised, unit),
            "ñ, amplified": (noise, _around_zero(noise)),
        }
    )


def inside_dual(model: keras.Model, noisy: np.ndarray) -> Figure:
    """An image before a dual autoencoder, after its first half, and after its second.

    The first half's output has no loss of its own, so it is shown over its own range.

    >>> import kdenoise
    >>> len(inside_dual(kdenoise.build_dual_sep_ae(), np.random.rand(100, 100)).axes)
    3
    """
    from kdenoise.architectures.autoencoders import both_outputs
    from kdenoise.models.loading import as_denoiser

    image = to_unit(_first_plane(noisy))
    first, second = (
        out[0] for out in both_outputs(as_denoiser(model)).predict_on_batch(image[None])
    )
    return _row(
        {
            "noisy": (image, (0, 1)),
            "after the first": (first, (first.min(), first.max())),
            "after the second": (second, (0, 1)),
        }
    )
