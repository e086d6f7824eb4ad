"""`denoise_files`: files and folders in, files and folders out, with nothing lost."""

from __future__ import annotations

import math
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from kdenoise.files.atomic import refuse_existing, replacing
from kdenoise.files.catalog import is_image, named_by
from kdenoise.files.change import barely_changed
from kdenoise.files.conversion import check_fit, loses_by_encoding
from kdenoise.files.depth import DTYPES, with_dtype
from kdenoise.files.folders import Location, real
from kdenoise.files.formats import read_as_stored, write_pictures
from kdenoise.files.limits import NoRoom
from kdenoise.files.picture import Picture
from kdenoise.files.plan import make_plan
from kdenoise.pixels.ranges import white
from kdenoise.runtime.opening import Model
from kdenoise.support.threads import free_cores, share_out
from kdenoise.tasks.denoising import Settings, denoise_laid_out

_ROOM = 150e6  # bytes of pixels in all files at once; each file needs about four times its own


@dataclass
class Outcome:
    """What became of each input."""

    skipped: list[Path]  # not images
    earlier: list[Path]  # results of an earlier run
    written: dict[Path, Path] = field(default_factory=dict)
    failed: dict[Path, str] = field(default_factory=dict)
    done: dict[Path, Path] = field(default_factory=dict)  # their results were already there
    unchanged: list[Path] = field(default_factory=list)  # written, but had next to no noise


def denoise_files(
    inputs: Location | Sequence[Location],
    output: Location | None = None,
    *,
    model: Model | None = None,
    strength: float = 1.0,
    color_strength: float | None = None,
    format: str | None = None,
    quality: int | None = None,
    dtype: str | None = None,
    device: str = "auto",
    picture: Location | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> Outcome:
    """Denoise image files, keeping their bit depth, alpha and metadata.

    A file that fails is listed in the outcome's `failed`, and the others are still done. Among
    several files, one whose result exists is listed in `done` and left alone.

    Args:
        inputs: Files or folders. Subfolders are mirrored.
        output: A file or a folder. By default, each input's name with `_denoised`.
        model: As in `denoise`.
        strength: As in `denoise`.
        color_strength: As in `denoise`.
        format: The suffix of the results, such as "jpg". By default, each input's own.
        quality: From 1 to 100, for lossy formats. By default, a lossy input keeps about its size.
        dtype: "uint8", "uint16" or "float32", which keeps the input's units and is not rounded.
        device: As in `denoise`.
        picture: Where to save a before and after picture of the first image.
        overwrite: Replace existing files.
        progress: Show a progress bar on stderr.

    >>> import skimage.io
    >>> skimage.io.imsave("coins.png", skimage.data.coins())
    >>> [path.name for path in denoise_files("coins.png").written.values()]
    ['coins_denoised.png']
    """
    paths = [Path(inputs)] if isinstance(inputs, str | os.PathLike) else [*map(Path, inputs)]
    settings = Settings(model, strength, color_strength, device)
    if quality is not None and quality not in range(1, 101):
        raise ValueError(f"quality must be a whole number from 1 to 100; got {quality!r}")
    if dtype is not None and getattr(dtype, "__name__", str(dtype)) not in DTYPES:
        raise ValueError(f"dtype must be one of {', '.join(DTYPES)}; got {dtype!r}")
    plan = make_plan(paths, None if output is None else os.fspath(output), format)
    if picture is not None:
        refuse_existing(Path(picture), overwrite)
        if real(Path(picture)) in (real(path) for pair in plan.outputs.items() for path in pair):
            raise ValueError(f"the picture needs a name of its own; got {picture}")
    settings.check_model()  # a wrong name fails once, not once a file

    outcome = Outcome(plan.skipped, plan.earlier, failed=dict(plan.problems))
    if not overwrite and (paths[1:] or paths[0].is_dir()):
        outcome.done = {a: b for a, b in plan.outputs.items() if _is_result_of(a, b)}
    sources = [source for source in plan.outputs if source not in outcome.done]
    job = _Job(
        settings, None if dtype is None else np.dtype(dtype), quality and int(quality), overwrite
    )
    errors: dict[Path, str] = {}
    unchanged: set[Path] = set()

    with _progress_bar(len(sources) if progress else 0) as advance:

        def one_file(source: Path, room: float) -> None:
            comparison = Path(picture) if picture is not None and source == sources[0] else None
            try:
                if not job.run(source, plan.outputs[source], room, comparison):
                    unchanged.add(source)
            except NoRoom:
                raise
            except Exception as error:  # whatever one file does, the others are still done
                errors[source] = _message(source, error)
            advance()

        _in_rounds(one_file, sources)
    outcome.failed |= {source: errors[source] for source in sources if source in errors}
    outcome.written = {source: plan.outputs[source] for source in sources if source not in errors}
    outcome.unchanged = [source for source in sources if source in unchanged]
    return outcome


def _is_result_of(source: Path, target: Path) -> bool:
    if not (target.is_file() and source.is_file()):
        return False
    return target.stat().st_size > 0 and not target.samefile(source)


def _message(source: Path, error: Exception) -> str:
    if isinstance(error, MemoryError):
        return f"{source}: there is not enough memory for it"
    text = str(error) if isinstance(error, ValueError | OSError) else repr(error)
    return text if str(source) in text else f"{source}: {text}"


@contextmanager
def _progress_bar(total: int) -> Iterator[Callable[[], object]]:
    if total < 2:
        yield lambda: None
        return
    from tqdm import tqdm

    with tqdm(total=total, unit="image") as bar:
        yield bar.update


def _in_rounds(one_file: Callable[[Path, float], None], sources: list[Path]) -> None:
    """Do one file a core. Those too large for that wait for a round with half as many at once."""
    threads = free_cores()
    waiting: list[Path] = []

    def attempt(source: Path) -> None:
        try:
            one_file(source, _ROOM / threads if threads > 1 else math.inf)
        except NoRoom:
            waiting.append(source)

    while sources:
        threads = min(threads, len(sources))
        share_out(attempt, sources, threads)
        sources, threads = sorted(waiting), threads // 2
        waiting.clear()


@dataclass(frozen=True)
class _Job:
    settings: Settings
    dtype: np.dtype | None
    quality: int | None
    overwrite: bool

    def run(self, source: Path, target: Path, room: float, comparison: Path | None) -> bool:
        """Denoise one file, and tell whether it had noise to speak of."""
        refuse_existing(target, self.overwrite)
        memory = named_by(target).memory if is_image(target) else 1
        widening = 1 if self.dtype is None else self.dtype.itemsize
        before = read_as_stored(source, room / widening / memory)
        check_fit(target, before, self.dtype)
        units = [_unit(each.pixels.dtype, self.dtype) for each in before]
        before = [self._widened(each) for each in before]
        after = _denoised(before, units, self.settings)
        pairs = [pair for pair in zip(before, after, strict=True) if pair[0].role == "image"]
        strength = max(self.settings.strength, self.settings.color_strength or 0)
        noisy = not strength or not all(barely_changed(*pair, strength) for pair in pairs)
        first = pairs[0] if comparison else None
        del before, pairs  # the encoder needs the memory
        if self.dtype is not None:
            after = [with_dtype(each, self.dtype) for each in after]
        if noisy or self.quality or self.dtype or not loses_by_encoding(target, after):
            write_pictures(
                target, after, quality=self.quality, overwrite=self.overwrite, source=source
            )
        else:  # encoding it again would change it more than denoising did
            with replacing(target, self.overwrite, source) as draft:
                shutil.copyfile(source, draft)
        if first and comparison:
            _save_comparison(*first, comparison)
        return noisy

    def _widened(self, picture: Picture) -> Picture:
        """A finer dtype is taken before denoising, so that the result is rounded only once."""
        if self.dtype is None or (self.dtype.kind != "f" and picture.pixels.itemsize > 1):
            return picture
        return with_dtype(picture, self.dtype)


def _unit(stored: np.dtype, asked: np.dtype | None) -> float:
    """What brings integers that have become floats to the scale of 0 to 1, which all models take.

    It is a power of two, so that dividing and multiplying by it change no value.
    """
    return white(stored) + 1.0 if stored.kind in "ui" and asked == np.float32 else 1.0


def _denoised(pictures: list[Picture], units: list[float], settings: Settings) -> list[Picture]:
    numbers = [number for number, each in enumerate(pictures) if each.role != "mask"]
    missing = {number: pictures[number].missing() for number in numbers}
    arrays = []
    for number, mask in missing.items():
        pixels = pictures[number].pixels
        if units[number] != 1:
            pixels /= units[number]
        masked = pixels if mask is None else np.ma.MaskedArray(pixels, mask)
        arrays.append((masked, pictures[number].layout))
    results = list(pictures)
    for number, denoised in zip(numbers, denoise_laid_out(arrays, settings), strict=True):
        picture, pixels = pictures[number], np.asarray(denoised)
        for each in (picture.pixels, pixels) if units[number] != 1 else ():
            each *= units[number]
        if picture.nodata is not None:  # a real pixel must not come to read as missing
            np.copyto(pixels, picture.pixels, where=picture.is_nodata(pixels))
        results[number] = replace(picture, pixels=pixels)
    return results


def _save_comparison(before: Picture, after: Picture, path: Path) -> None:
    from kdenoise import plot

    shown = (each.upright() for each in (before, after))
    noisy, denoised = (each.layout.stacks(each.pixels)[0] for each in shown)
    plot.save(plot.comparison(noisy, denoised), path)
