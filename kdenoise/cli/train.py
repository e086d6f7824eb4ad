"""Train a denoiser. The same command resumes a run that was cut off.

examples:
  # stacks or repeated exposures, and nothing clean
  kdenoise train noise2noise --noisy stacks/ -o mine.keras
  # single noisy images with stripes or another noise that the default leaves
  kdenoise train n2bec --noisy striped/ -o mine.keras
  # noisy and clean pairs that have the same file names
  kdenoise train fast_unet --noisy noisy/ --clean clean/ --minutes 30 -o mine.keras
  # clean images, to which a noise is added
  kdenoise train dual_sep_ae --clean faces/ --noise gaussian:40 --steps 4000 -o mine.keras
  # and then
  kdenoise denoise photos/ -o clean/ --model mine.keras
"""

import os
import warnings
from typing import Any

import kdenoise
from kdenoise.cli.quiet import start_keras
from kdenoise.cli.shared import NOISE, Add, say

_FOLDERS: dict[str, Any] = {"nargs": "+", "metavar": "PATH"}


def add_arguments(add: Add) -> None:
    add(
        "architecture",
        help="without clean partners: noise2noise or n2bec; with clean images: fast_unet, "
        "stack_unet, simple_unet, ae, sep_ae, dual_ae or dual_sep_ae",
    )
    add("-o", "--output", required=True, metavar="FILE", help="the .keras file to write")
    add(
        "--noisy",
        help="noisy files or folders; a network pairs them with --clean by file name",
        **_FOLDERS,
    )
    add(
        "--clean",
        help="clean files or folders; for n2bec they are optional, and may show anything",
        **_FOLDERS,
    )
    add("--noise", help=f"the noise to add to --clean if there is no --noisy, {NOISE}")
    add("--minutes", type=float, metavar="N", help="train for this long (default: 10)")
    add("--epochs", type=int, metavar="N", help="or for this many passes over the images")
    add("--steps", type=int, metavar="N", help="or for this many batches")
    add(
        "--recipe",
        metavar="NAME",
        help="default; paper for the settings of an autoencoder's or n2bec's paper; large for "
        "the largest fast_unet; small for n2bec with a narrow network",
    )
    add(
        "--start",
        metavar="MODEL",
        help="a preset, a .keras file, or scratch (default: the default preset for the default "
        "recipes of fast_unet, stack_unet, noise2noise and n2bec, and otherwise scratch)",
    )
    add(
        "--validation",
        help="clean images to report PSNR on, with the training noise; for n2bec, a noisy path "
        "and then its clean partner",
        **_FOLDERS,
    )
    add("--channels", type=int, choices=(1, 3), help="gray or colour (default: as most images)")
    add("--patch-size", type=int, metavar="N", help="the side of the crops that it trains on")
    add("--batch-size", type=int, metavar="N", help="crops in each step, over all devices")
    add("--learning-rate", type=float, metavar="RATE", help="the highest rate of the run")
    add("--blur", choices=("gaussian", "median"), help="for n2bec; median suits rain and impulses")
    add("--no-clip", dest="clip", action="store_false", help="let noise pass black and white")
    add("--seed", type=int, metavar="N", help="for the weights, crops and noise (default: 0)")
    add("--device", choices=("auto", "cpu", "gpu"), help="auto, the default, takes any GPUs")
    add("--overwrite", action="store_true", help="start anew, and replace an earlier run's files")


def run(**options: Any) -> int:
    # oneDNN trains much faster, but TensorFlow turns it on by itself for some CPUs only.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    if options.get("device") == "cpu":  # a backend that sees a GPU takes some of its memory
        os.environ.update(CUDA_VISIBLE_DEVICES="-1", JAX_PLATFORMS="cpu")
    start_keras()
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(message)
            kdenoise.train(**options)
    except KeyboardInterrupt:
        without = ", without --overwrite," * options.get("overwrite", False)
        say(f"the same command{without} resumes from the last checkpoint")
        raise
    print(options["output"])
    return 0
