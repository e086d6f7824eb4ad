"""`denoise_files`: files and folders in, files and folders out, with nothing lost."""

import math
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from kdenoise.files.atomic import refuse_existing, replacing
from kdenoise.files.catalog import TIFF, is_image, named_by
from kdenoise.files.conversion import check_fit, loses_by_encoding
from kdenoise.files.depth import DTYPES
from kdenoise.files.folders import Location, real
from kdenoise.files.formats import read_as_stored, write_pictures
from kdenoise.files.limits import NoRoom
from kdenoise.files.pages import Pages
from kdenoise.files.picture import Picture
from kdenoise.files.plan import make_plan
from kdenoise.runtime.opening import Model
from kdenoise.support.threads import free_cores, share_out
from kdenoise.tasks.denoising import Settings
from kdenoise.tasks.denoising_pictures import PictureDenoiser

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
    neighbors: bool = True,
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
        neighbors: As in `denoise`. Where a file names its axes, they lie along T or Z.
        format: The suffix of the results, such as "jpg". By default, each input's own.
        quality: From 1 to 100, for lossy formats. By default, a lossy input keeps about its size.
        dtype: "uint8", "uint16" or "float32", which keeps the input's units and is not rounded.
        device: As in `denoise`.
        picture: Where to save a before and after picture of the first image.
        overwrite: Replace existing files.
        progress: Show progress on stderr, by file and by the planes of a TIFF stack.

    >>> import skimage.io
    >>> skimage.io.imsave("coins.png", skimage.data.coins())
    >>> [path.name for path in denoise_files("coins.png").written.values()]
    ['coins_denoised.png']
    """
    paths = [Path(inputs)] if isinstance(inputs, str | os.PathLike) else [*map(Path, inputs)]
    settings = Settings(model, strength, color_strength, device, neighbors)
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
        settings,
        None if dtype is None else np.dtype(dtype),
        quality and int(quality),
        overwrite,
        progress,
    )
    errors: dict[Path, str] = {}
    unchanged: set[Path] = set()

    with _progress_bar(len(sources) * progress, "image") as advance:

        def one_file(source: Path, room: float) -> None:
            comparison = Path(picture) if picture is not None and source == sources[0] else None
            try:
                if not job.run(source, plan.outputs[source], room, comparison):
                    unchanged.add(source)
            except NoRoom:
                raise
            except Exception as error:  # whatever one file does, the others are still done
                errors[source] = _message(source, error)
            advance(1)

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
def _progress_bar(total: int, unit: str, **style: Any) -> Iterator[Callable[[int], object]]:
    if total < 2:
        yield lambda _: None
        return
    from tqdm import tqdm

    with tqdm(total=total, unit=unit, **style) as bar:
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
    progress: bool

    def run(self, source: Path, target: Path, room: float, comparison: Path | None) -> bool:
        """Denoise one file, and tell whether it had noise to speak of."""
        refuse_existing(target, self.overwrite)
        form = named_by(target) if is_image(target) else None
        room /= (1 if self.dtype is None else self.dtype.itemsize) * (form.memory if form else 1)
        # How other values become integers depends on the range of the whole stack.
        kinds = "uif" if self.dtype is None or self.dtype.kind == "f" else "u"
        pictures = read_as_stored(source, room, by_pages=kinds if form is TIFF else "")
        check_fit(target, pictures, self.dtype)
        pages = sum(len(each.pixels) for each in pictures if isinstance(each.pixels, Pages))
        with _progress_bar(
            pages * self.progress, "plane", desc=source.name, leave=False
        ) as advance:
            denoiser = PictureDenoiser(self.settings, self.dtype, advance, bool(comparison))
            pictures = list(map(denoiser, pictures))  # the encoder needs the inputs' memory
            asked = denoiser.found_noise or self.quality or self.dtype
            if asked or not loses_by_encoding(target, pictures):
                write_pictures(
                    target, pictures, quality=self.quality, overwrite=self.overwrite, source=source
                )
            else:  # encoding it again would change it more than denoising did
                with replacing(target, self.overwrite, source) as draft:
                    shutil.copyfile(source, draft)
        if denoiser.first and comparison:
            _save_comparison(*denoiser.first, comparison)
        return denoiser.found_noise


def _save_comparison(before: Picture, after: Picture, path: Path) -> None:
    from kdenoise import plot

    shown = (each.upright() for each in (before, after))
    noisy, denoised = (each.layout.stacks(each.pixels)[0] for each in shown)
    plot.save(plot.comparison(noisy, denoised), path)
