"""Measure what the neighbouring planes of a stack gain, and where they must change nothing.

    python benchmarks/stacks.py DATA

It writes the tables in docs/stacks.md, and the scores of the stack presets in
weights/presets.json. docs/contributing.md describes the folders of DATA.
"""

import argparse
import json
import re
from pathlib import Path

import cv2
import numpy as np
from scipy import ndimage

import kdenoise
from kdenoise.datasets.sources import read_stacks
from kdenoise.zoo.presets import default_preset

ROOT = Path(__file__).parent.parent
ACROSS, ALONG = (0.5, 0.7, 1, 1.4, 2, 2.8), (0.01, 0.5, 0.7, 1, 1.4, 2, 4)


def read(folder, channels=1):
    """A folder's images as floats from 0 to 1."""
    images = [stack.pixels / np.float32(255) for stack in read_stacks(folder)]
    if channels == 3:
        return images
    return [cv2.cvtColor(x, cv2.COLOR_RGB2GRAY) if x.shape[-1] == 3 else x[..., 0] for x in images]


def gaussian(clean, rng):
    return clean + rng.normal(0, 25 / 255, clean.shape).astype(np.float32)


def photons(clean, rng):
    """One photon in the mean pixel."""
    return (rng.poisson(clean / clean.mean()) * clean.mean()).astype(np.float32)


NOISES = {"σ 25": gaussian, "1 photon": photons}


def decibels(clean, result):
    return np.mean([-10 * np.log10(np.mean(error**2)) for error in result - clean])


def filaments(rng):
    """A z-stack of tubes and beads, as a confocal microscope would see them."""
    volume, sides = np.zeros((48, 192, 192)), np.array([48, 192, 192])
    for _ in range(60):
        bends = ndimage.gaussian_filter1d(rng.normal(size=(600, 3)), 40, axis=0) * [0.5, 1, 1]
        path = np.cumsum(0.4 * bends / np.linalg.norm(bends, axis=1, keepdims=True), axis=0)
        np.add.at(volume, tuple(((path + rng.random(3) * sides) % sides).astype(int).T), 1)
    volume[tuple((rng.random((300, 3)) * sides).astype(int).T)] += 15
    volume = ndimage.gaussian_filter(volume, (1.5, 1.3, 1.3))
    return (0.05 + 0.9 * np.minimum(volume / np.quantile(volume, 0.999), 1)).astype(np.float32)


def density(data):
    [stack] = read_stacks(data / "formats/science/EMD-3001.map")
    volume = stack.pixels[..., 0]
    return (volume - volume.min()) / np.ptp(volume)


def cases(data):
    """By title: the clean stacks, and whether to try a blur on them."""
    clips = {
        c: [np.stack(read(f, c)) for f in sorted((data / "clips/test").iterdir())] for c in (1, 3)
    }
    stills = [image[:320, :320] for image in read(data / "test/bsd68")[:16]]
    return {
        "video clips, gray": (clips[1], False),
        "video clips, colour": (clips[3], False),
        "still scenes of nine planes": ([np.stack([image] * 9) for image in stills[:8]], False),
        "a simulated z-stack": ([filaments(np.random.default_rng(0))], True),
        "a density map (EMD-3001)": ([density(data)], True),
        "stacks of two frames": ([clip[:2] for clip in clips[1]], False),
        "a cut between two clips": ([np.concatenate([clips[1][0][:3], clips[1][1][:3]])], False),
        "unrelated photos": ([np.stack(stills)], False),
        "unrelated faces": ([np.stack(read(data / "faces/test")[:100])], False),
    }


def both(clean, noisy):
    """The PSNR of single planes, and with their neighbours."""
    return [decibels(clean, kdenoise.denoise(noisy, neighbors=use)) for use in (False, True)]


def best_blur(clean, noisy):
    blurs = (ndimage.gaussian_filter(noisy, (z, xy, xy)) for z in ALONG for xy in ACROSS)
    return max(decibels(clean, blur) for blur in blurs)


def gains(data):
    yield ["stack", "noise", "single planes", "with neighbours", "gain", "best 3-D blur"]
    rng = np.random.default_rng(0)

    def row(title, noise, pairs, blur=False):
        alone, together = np.mean([both(*pair) for pair in pairs], axis=0)
        blurred = f"{best_blur(*pairs[0]):.2f}" if blur else ""
        return [
            title,
            noise,
            f"{alone:.2f}",
            f"{together:.2f}",
            f"{together - alone:+.2f}",
            blurred,
        ]

    clean, noisy = (read(data / "real/fmd" / kind) for kind in ("clean", "noisy"))
    scenes = [(np.stack(clean[n : n + 4]), np.stack(noisy[n : n + 4])) for n in range(0, 48, 4)]
    yield row("microscopes (FMD), four exposures", "real", scenes)
    for title, (stacks, blur) in cases(data).items():
        for name, noise in NOISES.items():
            yield row(title, name, [(stack, noise(stack, rng)) for stack in stacks], blur)


def flashes(data):
    """Spots on a still scene that last for the middle plane alone."""
    yield ["spot", "noise", "height kept, single planes", "with neighbours", "strongest ghost"]
    rng, scene = np.random.default_rng(0), read(data / "test/bsd68")[0][:320, :320] * 0.3
    spots = np.zeros_like(scene)
    spots[20::40, 20::40] = 1
    peaks, spots = spots > 0, cv2.GaussianBlur(spots, (0, 0), 2)
    for title, height in {"bright": 0.7, "faint": 0.25}.items():
        clean = np.stack([scene] * 9)
        clean[4] += height * spots / spots.max()
        for name, noise in NOISES.items():
            noisy = noise(clean, rng)
            alone, together = (
                (kdenoise.denoise(noisy, neighbors=use) - scene)[:, peaks].mean(axis=1) / height
                for use in (False, True)
            )
            shares = alone[4], together[4], np.delete(together, 4).max()
            yield [title, name, *(f"{100 * share:z.0f} %" for share in shares)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    data, tables = parser.parse_args().data, []
    for measure in (gains, flashes):
        tables.append([])
        for row in measure(data):
            print(*row, sep=" | ", flush=True)
            tables[-1].append(row)
    texts = (
        "".join(f"| {' | '.join(row)} |\n" for row in (head, ["---"] * len(head), *rows))
        for head, *rows in tables
    )
    page, table = ROOT / "docs" / "stacks.md", ROOT / "weights" / "presets.json"
    text = re.sub(r"(\|.*\n)+", lambda _: next(texts), page.read_text("utf-8"), count=2)
    page.write_text(text, "utf-8")
    scores = {default_preset(channels, stack=True): {} for channels in (1, 3)}
    for title, noise, _, score, *_ in tables[0][1:]:
        if "clips," in title or noise == "real":
            preset = default_preset(3 if "colour" in title else 1, stack=True)
            scores[preset][f"{title}, {noise}".removesuffix(", real")] = float(score)
    rows = json.loads(table.read_text("utf-8"))
    rows = [row | {"scores": scores.get(row["name"], row["scores"])} for row in rows]
    table.write_text(json.dumps(rows, indent=2, ensure_ascii=False) + "\n", "utf-8")


if __name__ == "__main__":
    main()
