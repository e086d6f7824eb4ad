"""Tables 1-4 and figures 5-12 of the autoencoder paper, at a scale that you choose.

    python benchmarks/autoencoder_tables.py TEST OUTPUT [--train FOLDER] [--steps 4000 1200]

It scores the presets, or with --train new models. Each architecture then learns Gaussian noise from
scratch, and each other noise from that model, so all four see the same images. With --paper, every
model starts from scratch on the paper's schedule. The models and ssim_histograms.png go to OUTPUT,
and the same command resumes.
"""

import argparse
from pathlib import Path

import numpy as np
from timing import race, table, training_seconds

import kdenoise
from kdenoise.datasets.sources import read_stacks

ARCHITECTURES = ("ae", "sep_ae", "dual_ae", "dual_sep_ae")
NOISES = ("gaussian:40", "poisson", "speckle:0.2", "impulse:0.3")


def trained(architecture, noise, options):
    name = f"{architecture}.{noise.partition(':')[0]}"
    if not options.train:
        return name
    path = options.output / f"{name}.keras"
    if not path.exists():
        if options.paper:
            schedule = {"recipe": "paper"}
        elif noise == NOISES[0]:
            schedule = {"steps": options.steps[0]}
        else:
            start = trained(architecture, NOISES[0], options)
            schedule = {"steps": options.steps[1], "start": start, "learning_rate": 0.003}
        data = {"clean": options.train, "noise": noise, "channels": 1}
        kdenoise.train(architecture, output=path, **data, **schedule)
    return path


def costs(architecture, images, options):
    model = kdenoise.load(trained(architecture, NOISES[0], options))
    training = training_seconds(architecture, 100, clean=images, channels=1)
    [denoising] = race(lambda: kdenoise.denoise(images, model))
    each = 1000 * denoising / len(images)
    return architecture, f"{model.count_params():,}", f"{10 * training:.0f}", f"{each:.1f}"


def histograms(reports, path):
    figure = kdenoise.plot.Figure(figsize=(10, 3), layout="constrained")
    for axes, noise in zip(figure.subplots(1, len(NOISES)), NOISES, strict=True):
        for architecture in ARCHITECTURES:
            percents = np.rint([100 * image.ssim for image in reports[architecture, noise].images])
            edges = np.arange(percents.min() - 0.5, percents.max() + 1)
            axes.hist(percents, edges, histtype="step", label=architecture)
        axes.set(title=noise, xlabel="SSIM, %")
    figure.axes[0].set_ylabel("images")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    kdenoise.plot.save(figure, path)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for folder in ("test", "output", "--train"):
        parser.add_argument(folder, type=Path)
    parser.add_argument("--steps", type=int, nargs=2, default=(4000, 1200))
    parser.add_argument("--paper", action="store_true")
    options = parser.parse_args()
    images = [stack.pixels for stack in read_stacks(options.test)]
    reports = {
        (architecture, noise): kdenoise.evaluate(
            trained(architecture, noise, options), images, noise
        )
        for architecture in ARCHITECTURES
        for noise in NOISES
    }
    histograms(reports, options.output / "ssim_histograms.png")
    rows = [
        [name, *(f"{reports[name, n].psnr:.2f}, {reports[name, n].m} %" for n in NOISES)]
        for name in ARCHITECTURES
    ]
    table(["PSNR, M", *NOISES], rows)
    header = ["architecture", "parameters", "training, s for 1,000 steps", "denoising, ms an image"]
    table(header, [costs(name, images, options) for name in ARCHITECTURES])


if __name__ == "__main__":
    main()
