"""Tables 1-4 and figures 5-12 of the autoencoder paper, at a scale that you choose.

    python benchmarks/autoencoder_tables.py TRAIN TEST OUTPUT [--epochs 10] [--recipe paper]

Every model sees the same number of images. Models and histograms go to OUTPUT, and the same
command resumes.
"""

import argparse
import time
from pathlib import Path

from timing import table

import kdenoise

ARCHITECTURES = ("ae", "sep_ae", "dual_ae", "dual_sep_ae")
NOISES = ("gaussian:40", "poisson", "speckle:0.2", "impulse:0.3")


def row(architecture, noise, options):
    path = options.output / f"{architecture}.{noise.partition(':')[0]}.keras"
    trained = "earlier"
    if not path.exists():
        began = time.perf_counter()
        settings = {"noise": noise, "epochs": options.epochs, "recipe": options.recipe}
        kdenoise.train(architecture, clean=options.train, output=path, channels=1, **settings)
        trained = f"{time.perf_counter() - began:.0f}"
    model = kdenoise.load(path)
    report = kdenoise.evaluate(model, options.test, noise)
    kdenoise.plot.save(kdenoise.plot.ssim_histogram(report), path.with_suffix(".png"))
    warm = report.images[1:] or report.images  # the first call compiles
    each = 1000 * sum(image.seconds for image in warm) / len(warm)
    return (
        architecture,
        model.count_params(),
        trained,
        f"{each:.1f}",
        report.m,
        f"{report.psnr:.2f}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for folder in ("train", "test", "output"):
        parser.add_argument(folder, type=Path)
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--recipe", default="default")
    parser.add_argument("--noises", nargs="+", default=NOISES)
    options = parser.parse_args()
    for noise in options.noises:
        rows = [row(architecture, noise, options) for architecture in ARCHITECTURES]
        table([noise, "parameters", "training, s", "ms an image", "M, %", "PSNR"], rows)


if __name__ == "__main__":
    main()
