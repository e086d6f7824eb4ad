"""`denoise_files`: files and folders in, files and folders out, with nothing lost."""

from __future__ import annotations

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from kdenoise.files.atomic import refuse_existing
from kdenoise.files.folders import Location
from kdenoise.files.formats import check_fit, read_pictures, write_pictures
from kdenoise.files.picture import Picture
from kdenoise.files.plan import make_plan
from kdenoise.runtime.opening import Model
from kdenoise.tasks.denoising import Settings, denoise_laid_out


@dataclass
class Outcome:
    """What became of each input."""

    skipped: list[Path]  # not images
    earlier: list[Path]  # results of an earlier run
    written: dict[Path, Path] = field(default_factory=dict)
    failed: dict[Path, str] = field(default_factory=dict)


def denoise_files(
    inputs: Location | Sequence[Location],
    output: Location | None = None,
    *,
    model: Model | None = None,
    strength: float = 1.0,
    device: str = "auto",
    picture: Location | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> Outcome:
    """Denoise image files, keeping their bit depth, alpha and metadata.

    A file that fails is listed in the outcome's `failed`, and the others are still done.

    Args:
        inputs: Files or folders. Subfolders are mirrored.
        output: A file or a folder. By default, each input's name with `_denoised`.
        model: As in `denoise`.
        strength: As in `denoise`.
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
    settings = Settings(model, strength, None, device)
    plan = make_plan(paths, None if output is None else os.fspath(output))
    if picture is not None:
        refuse_existing(Path(picture), overwrite)
        if Path(picture).resolve() in (p.resolve() for pair in plan.outputs.items() for p in pair):
            raise ValueError(f"the picture needs a name of its own; got {picture}")
    settings.check_model()  # a wrong name fails once, not once a file
    first, threads = next(iter(plan.outputs)), min(2, len(plan.outputs))

    def one_file(source: Path) -> str | None:
        target = plan.outputs[source]
        try:
            refuse_existing(target, overwrite)
            before = read_pictures(source)
            check_fit(target, before)
            after = _denoised(before, settings)
            write_pictures(target, after)
            if picture is not None and source == first:
                _save_comparison(before[0], after[0], Path(picture))
        except (ValueError, OSError) as error:
            return str(error) if source.name in str(error) else f"{source}: {error}"
        return None

    outcome = Outcome(plan.skipped, plan.earlier)
    # With two files at once, the cores have work while one is decoded or encoded.
    with ThreadPoolExecutor(threads) as pool:
        errors = (pool.map if threads > 1 else map)(one_file, plan.outputs)
        if progress and threads > 1:
            from tqdm import tqdm

            errors = iter(tqdm(errors, total=len(plan.outputs), unit="image"))
        try:
            for source, error in zip(plan.outputs, errors, strict=True):
                if error:
                    outcome.failed[source] = error
                else:
                    outcome.written[source] = plan.outputs[source]
        finally:
            pool.shutdown(cancel_futures=True)
    return outcome


def _denoised(pictures: list[Picture], settings: Settings) -> list[Picture]:
    images = [(each.pixels, each.layout) for each in pictures]
    results = denoise_laid_out(images, settings)
    return [replace(each, pixels=pixels) for each, pixels in zip(pictures, results, strict=True)]


def _save_comparison(before: Picture, after: Picture, path: Path) -> None:
    from kdenoise import plot

    noisy, denoised = (each.layout.stacks(each.pixels)[0] for each in (before, after))
    plot.save(plot.comparison(noisy, denoised), path)
