"""Score the defaults on real and synthetic noise, beside the large preset and the peers.

    python benchmarks/quality.py DATA

It writes the table in docs/quality.md, and the presets' scores in weights/presets.json.
docs/contributing.md describes the folders of DATA. The peers' weights are in DATA/peers.
"""

import argparse
import json
import re
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import peers

import kdenoise
from kdenoise.datasets.sources import read_pairs, read_stacks
from kdenoise.models.freezing import freeze
from kdenoise.pixels.axes import drop_equal_channels
from kdenoise.zoo.presets import default_preset

ROOT = Path(__file__).parent.parent
LARGE = "fast_unet.large"
BLURS = (0.5, 0.7, 1, 1.4, 2, 2.8, 4)


def gray(image):
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)[..., None]


def sepia(image):
    return np.rint(gray(image) * [1, 0.85, 0.65]).astype(np.uint8)


def real(folder, edit=drop_equal_channels):
    def pairs(data):
        for pair in read_pairs(data / folder / "noisy", data / folder / "clean"):
            yield tuple(edit(stack.pixels) / np.float32(255) for stack in pair)

    return pairs


def synthetic(folder, noise, clip=True):
    def pairs(data):
        rng = np.random.default_rng(0)
        for stack in read_stacks(data / folder):
            clean = drop_equal_channels(stack.pixels) / np.float32(255)
            yield kdenoise.add_noise(clean, noise, seed=rng, clip=clip), clean

    return pairs


# By title: the pairs, whether the peers are run on them, and published figures.
TESTS = {
    "phones (SIDD)": (real("real/sidd/test"), True, "AP-BSN 36.73, LG-BPN 37.32"),
    "phones (SIDD), made gray": (real("real/sidd/test", gray), True, ""),
    "phones (SIDD), made sepia": (real("real/sidd/test", sepia), True, ""),
    "microscopes (FMD)": (real("real/fmd"), True, "DnCNN 34.88, Noise2Noise 35.40"),
    "cameras (CC15)": (real("real/cc15"), True, "BRDNet 36.73"),
    "gray, Gaussian σ 25 (BSD68)": (synthetic("test/bsd68", "gaussian:25", False), True, ""),
    "colour, Gaussian σ 25 (CBSD68)": (
        synthetic("test/bsd300/cbsd68", "gaussian:25", False),
        True,
        "",
    ),
    "speckle 0.1 (BSD300)": (synthetic("test/bsd300", "speckle:0.1"), False, "N2BeC 24.33"),
    "impulses 0.15 (BSD300)": (synthetic("test/bsd300", "impulse:0.15"), False, "N2BeC 23.71"),
    "gray, no noise (BSD68)": (synthetic("test/bsd68", "gaussian:0"), False, ""),
    "colour, no noise (CBSD68)": (synthetic("test/bsd300/cbsd68", "gaussian:0"), False, ""),
}


@cache
def peer(folder, name, channels):
    model = peers.dncnn(folder, channels) if name == "dncnn" else peers.ffdnet(folder, channels, 25)
    return freeze(model, (None, None, channels))


def run_peer(folder, name, noisy):
    height, width, channels = noisy.shape
    even = np.pad(noisy, ((0, height % 2), (0, width % 2), (0, 0)), "edge")
    return peer(folder, name, channels)(even[None]).numpy()[0, :height, :width]


def scores(pairs, folder):
    """The mean PSNR of the input, the best blur, our two and, given their folder, the peers."""
    rows = []
    for noisy, clean in pairs:
        results = [cv2.GaussianBlur(noisy, (0, 0), size).reshape(noisy.shape) for size in BLURS]
        results += [kdenoise.denoise(noisy, model) for model in (None, LARGE)]
        results += [run_peer(folder, name, noisy) for name in ("dncnn", "ffdnet") if folder]
        images = [noisy, *(np.clip(result, 0, 1) for result in results)]
        rows.append([min(100, cv2.PSNR(each, clean, 1)) for each in images])
    before, *rest = np.mean(rows, axis=0)
    return clean.shape[-1], [before, max(rest[: len(BLURS)]), *rest[len(BLURS) :]]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    table, page = ROOT / "weights" / "presets.json", ROOT / "docs" / "quality.md"
    ours = {default_preset(channels): {} for channels in (1, 3)} | {LARGE: {}}
    header = ["noise", "input", "best blur", "default", "large", "DnCNN-B", "FFDNet", "published"]
    lines = [header, ["---"] * len(header)]
    for title, (pairs, with_peers, published) in TESTS.items():
        channels, figures = scores(pairs(data), data / "peers" if with_peers else None)
        ours[default_preset(channels)][title] = round(float(figures[2]), 2)
        ours[LARGE][title] = round(float(figures[3]), 2)
        cells = [f"{figure:.2f}" if figure < 99 else "" for figure in figures]
        lines.append([title, *cells, *[""] * (6 - len(cells)), published])
        print(*lines[-1], sep=" | ", flush=True)
    text = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    page.write_text(re.sub(r"(\|.*\n)+", text, page.read_text("utf-8"), count=1), "utf-8")
    rows = json.loads(table.read_text("utf-8"))
    rows = [row | {"scores": ours.get(row["name"], row["scores"])} for row in rows]
    table.write_text(json.dumps(rows, indent=2, ensure_ascii=False) + "\n", "utf-8")


if __name__ == "__main__":
    main()
