"""Denoise image files or folders.

examples:
  kdenoise denoise photo.jpg                  writes photo_denoised.jpg
  kdenoise denoise photo.jpg -o clean.png     the suffix chooses the format
  kdenoise denoise photos/                    writes photos_denoised/; run it again for new files
  kdenoise denoise card/ -o out/ --format jpg --quality 90
                                              turns RAW, HEIC and other files into JPEGs
  kdenoise denoise photo.jpg --strength 0.5 --color-strength 1
                                              removes colour blotches and keeps some grain
  kdenoise denoise stack.tif --dtype float32  keeps the fractions that rounding would lose
"""

import os
import signal
import socket
import sys
import threading
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import kdenoise
from kdenoise.cli.quiet import start_model
from kdenoise.cli.shared import MODEL, Add, say

_PATIENCE = 1.5  # seconds from Ctrl-C


def add_arguments(add: Add) -> None:
    add("inputs", nargs="+", type=Path, metavar="INPUT")
    add("-o", "--output", help="a file or a folder; by default, the input's name with _denoised")
    add("--model", help=f"{MODEL}; by default, fast_unet, and stack_unet for stacks")
    add("--strength", type=float, help="from 0 to 1; less than 1 keeps some grain")
    add("--color-strength", type=float, help="the same for colour noise; by default, --strength")
    add(
        "--no-neighbors",
        dest="neighbors",
        action="store_false",
        help="denoise each plane of a stack on its own",
    )
    add("--format", help="the results' suffix, such as jpg, png or tif; by default, each input's")
    add(
        "--quality",
        type=int,
        help="from 1 to 100, for lossy formats; by default, a lossy input keeps about its size",
    )
    add("--dtype", choices=("uint8", "uint16", "float32"), help="by default, each input's")
    add("--device", choices=("cpu", "gpu"))
    add("--picture", type=Path, help="also save a before and after picture of the first image")
    add("--overwrite", action="store_true", help="replace existing files")


def run(**options: Any) -> int:
    start_model(options.get("model"), options.get("device", "auto"))
    with _prompt_interrupt(), warnings.catch_warnings():
        # These remark on untidy headers, which are copied as they are, and name no file.
        warnings.filterwarnings("ignore", module=r"(astropy|mrcfile|PIL)\.")
        outcome = kdenoise.denoise_files(**options, progress=sys.stderr.isatty())
    for message in outcome.failed.values():
        say(message)
    if outcome.skipped:
        kinds = Counter(path.suffix.lower() or "no suffix" for path in outcome.skipped)
        counts = ", ".join(f"{count} {kind}" for kind, count in sorted(kinds.items()))
        say(f"skipped what is not an image: {counts}")
    if outcome.earlier:
        say(f"skipped the results of an earlier run: {len(outcome.earlier)}")
    if outcome.done:
        say(f"{len(outcome.done)} already done; pass --overwrite to do them again")
    if quiet := outcome.unchanged:
        names = ", ".join(map(str, quiet[:3])) + f" and {len(quiet) - 3} more" * (len(quiet) > 3)
        say(f"found next to no noise to remove in {names}")
    written = list(outcome.written.values())
    if written:
        folder = os.path.commonpath([path.absolute() for path in written])
        print(written[0] if len(written) == 1 else f"{len(written)} images in {folder}")
    return 1 if outcome.failed else 0


@contextmanager
def _prompt_interrupt() -> Iterator[None]:
    """After Ctrl-C, do not wait long for a codec. Python's handlers cannot run inside one."""
    finished = threading.Event()
    heard, told = socket.socketpair()

    def watch() -> None:
        with heard:
            while number := heard.recv(1):
                if number[0] == signal.SIGINT and not finished.wait(_PATIENCE):
                    os._exit(130)

    told.setblocking(False)
    previous = signal.set_wakeup_fd(told.fileno())
    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        finished.set()
        signal.set_wakeup_fd(previous)
        told.close()
