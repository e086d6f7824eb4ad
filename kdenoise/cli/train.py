"""Train a denoiser. The same command resumes a run that was cut off."""

from __future__ import annotations

import os
from typing import Any

import kdenoise
from kdenoise.cli.quiet import start_keras
from kdenoise.cli.shared import MODEL, NOISE, Add, say


def add_arguments(add: Add) -> None:
    add("architecture", help="n2bec, fast_unet, simple_unet, ae, sep_ae, dual_ae or dual_sep_ae")
    add("-o", "--output", required=True, help="the .keras file to write")
    add("--noisy", nargs="+", help="noisy images; but for n2bec, paired with --clean by name")
    add("--clean", nargs="+", help="clean images; for n2bec, any at all, or none")
    add("--noise", help=f"the noise to add to --clean, {NOISE}")
    add("--minutes", type=float, help="the budget; by default, 10")
    add("--epochs", type=int, help="the budget, in passes over the data")
    add("--steps", type=int, help="the budget, in batches")
    add("--recipe", choices=("default", "paper", "small"), help="small is for n2bec, from scratch")
    add("--start", help=f"{MODEL}, or scratch; for n2bec and fast_unet, the default preset")
    add("--validation", nargs="+", help="clean images to report PSNR on")
    add("--channels", type=int, choices=(1, 3), help="by default, what most images have")
    add("--patch-size", type=int)
    add("--batch-size", type=int)
    add("--learning-rate", type=float)
    add("--blur", choices=("gaussian", "median"), help="for n2bec; median suits rain")
    add("--no-clip", dest="clip", action="store_false", help="let noise pass black and white")
    add("--seed", type=int)
    add("--overwrite", action="store_true", help="replace an existing model or checkpoint")


def run(**options: Any) -> int:
    # oneDNN trains much faster, but TensorFlow turns it on by itself for some CPUs only.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    start_keras()
    try:
        kdenoise.train(**options)
    except KeyboardInterrupt:
        say("the same command resumes from the last checkpoint")
        raise
    print(options["output"])
    return 0
