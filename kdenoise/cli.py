"""The command line: it parses, calls the package's public functions, and prints."""

from __future__ import annotations

import argparse
import dataclasses
import json
import os
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import kdenoise

_MODEL = "a preset (see `kdenoise models`) or a .keras file"
_NOISE = "such as gaussian:25, gaussian:0-50, poisson, speckle:0.1, impulse:0.15, camera or mixed"


def _say(message: object) -> None:
    print("kdenoise:", " ".join(str(message).split("\n")), file=sys.stderr)


def _denoise(**options: Any) -> int:
    outcome = kdenoise.denoise_files(**options, progress=sys.stderr.isatty())
    for message in outcome.failed.values():
        _say(message)
    if outcome.skipped:
        kinds = Counter(path.suffix.lower() or "no suffix" for path in outcome.skipped)
        counts = ", ".join(f"{count} {kind}" for kind, count in sorted(kinds.items()))
        _say(f"skipped {len(outcome.skipped)} other files ({counts})")
    if outcome.earlier:
        _say(f"skipped {len(outcome.earlier)} results of an earlier run")
    written = list(outcome.written.values())
    if written:
        folder = os.path.commonpath([path.absolute() for path in written])
        print(written[0] if len(written) == 1 else f"{len(written)} images in {folder}")
    return 1 if outcome.failed else 0


def _train(**options: Any) -> int:
    # oneDNN trains much faster, but TensorFlow turns it on by itself for some CPUs only.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    try:
        kdenoise.train(**options)
    except KeyboardInterrupt:
        _say("the same command resumes from the last checkpoint")
        raise
    print(options["output"])
    return 0


def _evaluate(as_json: bool = False, model: str | None = None, **options: Any) -> int:
    report = kdenoise.evaluate(model, **options)
    print(report.to_json() if as_json else report)
    return 0


def _export(model: str, path: str, overwrite: bool = False) -> int:
    print(kdenoise.export(model, path, overwrite=overwrite))
    return 0


def _models(as_json: bool = False) -> int:
    presets = kdenoise.list_presets()
    print(json.dumps([dataclasses.asdict(p) for p in presets], indent=2) if as_json else presets)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("kdenoise", description="Remove noise from images.")
    parser.add_argument("--version", action="version", version=kdenoise.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(run: Any, text: str) -> Any:
        # An option that is not given is not passed on, so each default stands in one place.
        sub = commands.add_parser(
            run.__name__[1:], help=text, description=text, argument_default=argparse.SUPPRESS
        )
        sub.set_defaults(run=run)
        return sub.add_argument

    add = command(_denoise, "Denoise image files or folders.")
    add("inputs", nargs="+", type=Path, metavar="INPUT")
    add("-o", "--output", help="a file or a folder; by default, the input's name with _denoised")
    add("--model", help=f"{_MODEL}; by default, fast_unet")
    add("--strength", type=float, help="from 0 to 1; less than 1 keeps some grain")
    add("--device", choices=("cpu", "gpu"))
    add("--picture", type=Path, help="also save a before and after picture of the first image")
    add("--overwrite", action="store_true", help="replace existing files")

    add = command(_train, "Train a denoiser. The same command resumes a run that was cut off.")
    add("architecture", help="n2bec, fast_unet, simple_unet, ae, sep_ae, dual_ae or dual_sep_ae")
    add("-o", "--output", required=True, help="the .keras file to write")
    add("--noisy", nargs="+", help="noisy images; but for n2bec, paired with --clean by name")
    add("--clean", nargs="+", help="clean images; for n2bec, any at all, or none")
    add("--noise", help=f"the noise to add to --clean, {_NOISE}")
    add("--minutes", type=float, help="the budget; by default, 10")
    add("--epochs", type=int, help="the budget, in passes over the data")
    add("--steps", type=int, help="the budget, in batches")
    add("--recipe", choices=("default", "paper", "small"), help="small is for n2bec, from scratch")
    add("--start", help=f"{_MODEL}, or scratch; for n2bec and fast_unet, the default preset")
    add("--validation", nargs="+", help="clean images to report PSNR on")
    add("--channels", type=int, choices=(1, 3), help="by default, what most images have")
    add("--patch-size", type=int)
    add("--batch-size", type=int)
    add("--learning-rate", type=float)
    add("--blur", choices=("gaussian", "median"), help="for n2bec; median suits rain")
    add("--no-clip", dest="clip", action="store_false", help="let noise pass black and white")
    add("--seed", type=int)
    add("--overwrite", action="store_true", help="replace an existing model or checkpoint")

    add = command(_evaluate, "Score a model on clean images plus noise, or on pairs.")
    add("--clean", dest="clean_images", required=True, metavar="CLEAN", help="a folder or a file")
    add("--noisy", help="their noisy partners, paired by name")
    add("--noise", help=f"or else the noise to add, {_NOISE}; by default, gaussian:25")
    add("--model", help=f"{_MODEL}; by default, fast_unet")
    add("--no-clip", dest="clip", action="store_false", help="let noise pass black and white")
    add("--seed", type=int)
    add("--picture", type=Path, help="save a before and after picture of the first image")
    add("--overwrite", action="store_true", help="replace an existing picture")
    add("--json", dest="as_json", action="store_true")

    add = command(_export, "Write a model in a form that runs without kdenoise.")
    add("model", help=_MODEL)
    add("path", help="a .tflite, .onnx or .keras file, or a folder for a SavedModel")
    add("--overwrite", action="store_true", help="replace an earlier export")

    add = command(_models, "List the trained models that come with kdenoise.")
    add("--json", dest="as_json", action="store_true", help="with their data, terms and scores")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = vars(_parser().parse_args(arguments))
    try:
        return options.pop("run")(**options)
    except (ValueError, OSError, FloatingPointError, ModuleNotFoundError, MemoryError) as error:
        _say(error)
        return 1
    except KeyboardInterrupt:
        return 130
