"""Time the default denoiser beside its peers in one run, each with its PSNR.

    python benchmarks/speed.py PEERS [--megapixels 0.25 2.4 24] [--plot speed.png]

PEERS is the folder that peers.py describes. It needs pip install ".[benchmarks]".
"""

import argparse
import tempfile
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np
import peers
from ai_edge_litert.interpreter import Interpreter
from skimage.restoration import denoise_nl_means
from timing import SIGMA, photo, race, table

import kdenoise
from kdenoise.models.freezing import freeze
from kdenoise.pixels.ranges import from_unit, to_unit
from kdenoise.support.threads import cores


def on_tensorflow(model):
    compiled = freeze(model, model.input_shape[1:])
    return lambda image: compiled(image[None]).numpy()[0]


def on_litert(model):
    with tempfile.TemporaryDirectory() as folder:
        content = kdenoise.export(model, Path(folder, "peer.tflite")).read_bytes()
    run = Interpreter(model_content=content, num_threads=cores()).get_signature_runner()
    return lambda image: run(noisy=image[None])["denoised"][0]


def opencv_means(image):
    pixels = np.rint(255 * np.clip(image, 0, 1)).astype(np.uint8)
    strength = SIGMA * (0.7 if image.shape[-1] == 3 else 0.9)
    return cv2.fastNlMeansDenoising(pixels, h=strength).reshape(image.shape) / 255


def skimage_means(image):
    settings = {"patch_size": 5, "patch_distance": 6, "h": 0.6 * SIGMA / 255, "sigma": SIGMA / 255}
    return denoise_nl_means(image, channel_axis=-1, **settings).reshape(image.shape)


@cache
def methods(folder, channels):
    """By name: the function, and the most megapixels that it has the time and memory for."""
    dncnn, ffdnet = peers.dncnn(folder, channels), peers.ffdnet(folder, channels, SIGMA)
    return {
        "kdenoise": (partial(kdenoise.denoise, neighbors=False), np.inf),
        "kdenoise, large": (partial(kdenoise.denoise, model="fast_unet.large"), 3),
        "FFDNet, TensorFlow": (on_tensorflow(ffdnet), 25),
        "FFDNet, LiteRT": (on_litert(ffdnet), 3),
        "DnCNN-B, TensorFlow": (on_tensorflow(dncnn), 3),
        "DnCNN-B, LiteRT": (on_litert(dncnn), 0.3),
        "BM3D": (lambda image: peers.block_matching(image, SIGMA), 0.3),
        "NL means, OpenCV": (opencv_means, 3),
        "NL means, scikit-image": (skimage_means, 0.3),
    }


def compare(chosen, clean, noisy):
    """Seconds and PSNR, by method. kdenoise takes the integers, and the others get floats."""
    results, floats = {}, to_unit(noisy)
    ours = [name for name in chosen if name.startswith("kdenoise")]

    def run(name):
        planes = floats.reshape(-1, *floats.shape[-3:])
        results[name] = chosen[name](noisy) if name in ours else [*map(chosen[name], planes)]

    times = race(*(partial(run, name) for name in chosen), rounds=3)
    results |= {name: to_unit(results[name]) for name in ours}
    images = (np.clip(result, 0, 1).reshape(clean.shape) for result in results.values())
    scores = (kdenoise.psnr(clean, image) for image in images)
    return dict(zip(chosen, zip(times, scores, strict=True), strict=True))


def show(title, results):
    ours = results["kdenoise"][0]
    table(
        [title, "ms", "against kdenoise", "PSNR"],
        [
            [n, f"{1000 * s:,.0f}", f"{s / ours:.1f}×", f"{db:.2f}"]
            for n, (s, db) in results.items()
        ],
    )


def plot(points, path):
    figure = kdenoise.plot.Figure(figsize=(10, 3.8), layout="constrained")
    for axes, (title, results) in zip(figure.subplots(1, 2), points.items(), strict=True):
        for name, (time, psnr) in results.items():
            marker = "*" if "kdenoise" in name else "s" if "LiteRT" in name else "o"
            axes.semilogx(
                1000 * time, psnr, marker, markersize=15 if marker == "*" else 7, label=name
            )
        axes.set(title=title, xlabel="milliseconds", ylabel="PSNR, dB")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right", frameon=False)
    kdenoise.plot.save(figure, path)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("peers")
    parser.add_argument("--megapixels", type=float, nargs="+", default=[0.25, 2.4, 24])
    parser.add_argument("--plot", help="where to save PSNR against time, at the first size")
    options = parser.parse_args()
    points = {}
    print(f"{cores()} cores\n")
    for channels, kind in ((1, "gray"), (3, "colour")):
        for megapixels in options.megapixels:
            clean, noisy = photo(channels, megapixels)
            known = methods(options.peers, channels).items()
            chosen = {name: method for name, (method, limit) in known if megapixels <= limit}
            title = f"{kind}, {len(clean)}×{len(clean)}"
            show(title, results := compare(chosen, clean, from_unit(noisy, np.dtype(np.uint8))))
            if megapixels == options.megapixels[0]:
                points[title] = results
    clean = np.stack([photo(1, 0.25)[0]] * 8)
    stack = kdenoise.add_noise(from_unit(clean, np.dtype(np.uint16)), "gaussian", SIGMA, seed=0)
    known = methods(options.peers, 1).items()
    chosen = {name: method for name, (method, _) in known if name == "kdenoise" or "FFD" in name}
    show("16 bits, 8×512×512", compare(chosen, clean, stack))
    if options.plot:
        plot(points, options.plot)


if __name__ == "__main__":
    main()
