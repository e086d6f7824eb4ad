"""Denoise image files or folders."""

from __future__ import annotations

import os
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import kdenoise
from kdenoise.cli.quiet import start_model
from kdenoise.cli.shared import MODEL, Add, say


def add_arguments(add: Add) -> None:
    add("inputs", nargs="+", type=Path, metavar="INPUT")
    add("-o", "--output", help="a file or a folder; by default, the input's name with _denoised")
    add("--model", help=f"{MODEL}; by default, fast_unet")
    add("--strength", type=float, help="from 0 to 1; less than 1 keeps some grain")
    add("--device", choices=("cpu", "gpu"))
    add("--picture", type=Path, help="also save a before and after picture of the first image")
    add("--overwrite", action="store_true", help="replace existing files")


def run(**options: Any) -> int:
    start_model(options.get("model"), options.get("device", "auto"))
    outcome = kdenoise.denoise_files(**options, progress=sys.stderr.isatty())
    for message in outcome.failed.values():
        say(message)
    if outcome.skipped:
        kinds = Counter(path.suffix.lower() or "no suffix" for path in outcome.skipped)
        counts = ", ".join(f"{count} {kind}" for kind, count in sorted(kinds.items()))
        say(f"skipped {len(outcome.skipped)} other files ({counts})")
    if outcome.earlier:
        say(f"skipped {len(outcome.earlier)} results of an earlier run")
    written = list(outcome.written.values())
    if written:
        folder = os.path.commonpath([path.absolute() for path in written])
        print(written[0] if len(written) == 1 else f"{len(written)} images in {folder}")
    return 1 if outcome.failed else 0
