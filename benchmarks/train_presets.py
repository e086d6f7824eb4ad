"""Train the U-Net presets on one large GPU with JAX, each for a number of seconds.

    KERAS_BACKEND=jax python benchmarks/train_presets.py fast_unet.gray=250 stack_unet.gray=180 \\
        --clean PHOTOS --validation OTHER_PHOTOS --output FOLDER

The samples, the loss and the optimiser are those of `kdenoise train`. But such a GPU uses samples
several times as fast as sixteen cores make them, so the newest batches stay in its memory and are
used again, turned and flipped. A stack_unet starts from the fast_unet in the output folder.
Ship the results with add_preset.py.
"""

import argparse
import itertools
import math
import multiprocessing
import os
import tempfile
import threading
import time
from pathlib import Path

import cv2
import jax
import jax.numpy as jnp
import numpy as np
from PIL import Image

import kdenoise
from kdenoise.architectures.fast_unet import NEIGHBORS, with_neighbors
from kdenoise.files.folders import image_files
from kdenoise.models.fast_copies import for_training
from kdenoise.objectives.muon import orthogonalize
from kdenoise.objectives.supervised import log_mse
from kdenoise.support.threads import cores
from kdenoise.training.recipes import RECIPES

LARGE = RECIPES["fast_unet"]["large"]
CHANNELS = {"gray": 1, "color": 3, "large": 3}
SHAPES = {
    "gray": {"widths": (32, 64, 96), "blocks": (1, 2, 2, 2, 1)},
    "color": {"widths": (48, 80, 128), "blocks": (1, 1, 2, 1, 1)},
    "large": LARGE.network.arguments,
}
PEAK_RATE, WEIGHT_DECAY, MOMENTUM, WARM_UP = 1.5e-3, 0.05, 0.9, 300
VALIDATION_BATCHES, REPORTS = 6, 12

samplers = {}  # by preset and set of photos; the workers inherit them


def read(*folders):
    files = [file for folder in folders for file in image_files(Path(folder))]
    return [np.asarray(Image.open(file).convert("RGB")) for file in files]


def sampler(name, photos):
    architecture, tag = name.split(".")
    stack = architecture == "stack_unet"
    return kdenoise.supervised_dataset(
        photos,
        "mixed",
        patch_size=96 if stack else 128,
        channels=CHANNELS[tag],
        neighbors=NEIGHBORS if stack else 0,
        gray_share=LARGE.objective.gray_share if tag == "large" else 0,
        augment=True,
        clip=False,
    ).sampler


def start_worker():
    os.nice(10)
    cv2.setNumThreads(1)


def write_batch(key, number, size, folder):
    """A file is a faster way back than a pipe. The networks ignore the mean that is taken off."""
    batch = samplers[key].batch(number, size, 0)
    batch -= batch[:, ::8, ::8].mean(axis=(1, 2, 3), keepdims=True)
    path = Path(folder, f"{'-'.join(key)}-{number}.npy")
    np.save(path, batch.astype(np.float16))
    return path


class Stock:
    """The newest batches, on the GPU. Threads replace the oldest until `close`."""

    def __init__(self, fetch, threads, gigabytes):
        self.batches, self.made, self.open = [], 0, True
        self.fetch, self.room, self.numbers = fetch, gigabytes * 1e9, itertools.count()
        self.lock = threading.Lock()
        for _ in range(threads):
            threading.Thread(target=self.fill, daemon=True).start()

    def fill(self):
        while self.open:
            batch = self.fetch(next(self.numbers))
            with self.lock:
                if len(self.batches) * batch.nbytes < self.room:
                    self.batches.append(batch)
                else:
                    self.batches[self.made % len(self.batches)] = batch
                self.made += 1

    def close(self):
        self.open = False
        self.batches.clear()


def orthogonalized(kernels):
    """Muon's updates, in one batched computation: rows and columns of zeros change nothing."""
    flat = [kernel.reshape(-1, kernel.shape[-1]) for kernel in kernels]
    tall = [each.T if len(each) < each.shape[1] else each for each in flat]
    rows, columns = np.max([each.shape for each in tall], axis=0)
    padded = [jnp.pad(each, ((0, rows - len(each)), (0, columns - each.shape[1]))) for each in tall]
    results = jax.vmap(orthogonalize)(jnp.stack(padded))
    for kernel, matrix, turned, result in zip(kernels, flat, tall, results, strict=True):
        update = result[: len(turned), : turned.shape[1]] * 0.2 * math.sqrt(len(turned))
        yield (update if turned is matrix else update.T).reshape(kernel.shape)


def training_step(model):
    inputs = model.input_shape[-1]

    def loss(weights, batch):
        denoised, _ = model.stateless_call(weights, [], batch[..., :inputs])
        return log_mse(batch[..., inputs:], denoised).mean()

    @jax.jit
    def step(state, batch, rate):
        weights, means, variances, count = state
        batch = jnp.where(count & 1, batch[:, ::-1], batch)
        batch = jnp.where(count & 2, batch[:, :, ::-1], batch)
        batch = jnp.where(count & 4, batch.swapaxes(1, 2), batch)
        value, gradients = jax.value_and_grad(loss)(weights, batch.astype(jnp.float32))
        gradients = [jnp.where(jnp.isfinite(each), each, 0) for each in gradients]
        means = jax.tree.map(lambda m, g: MOMENTUM * m + (1 - MOMENTUM) * g, means, gradients)
        ahead = jax.tree.map(lambda m, g: MOMENTUM * m + (1 - MOMENTUM) * g, means, gradients)
        # The stem and the head get Adam.
        variances = {at: 0.99 * old + 0.01 * gradients[at] ** 2 for at, old in variances.items()}
        stem, head = (means[at] / (jnp.sqrt(variances[at]) + 1e-8) for at in (0, -1))
        updates = [stem, *orthogonalized(ahead[1:-1]), head]
        weights = jax.tree.map(lambda w, u: w - rate * (u + WEIGHT_DECAY * w), weights, updates)
        return (weights, means, variances, count + 1), value

    return step


def train(model, stock, validation, deadline):
    """The learning rate is flat for 30 % of the time, and then falls to zero at the deadline."""
    step = training_step(for_training(model, mixed=jax.default_backend() != "cpu"))
    weights = model.get_weights()
    zeros = [np.zeros_like(each) for each in weights]
    state = jax.device_put((weights, zeros, {0: zeros[0], -1: zeros[-1]}, np.int32(0)))

    def score():
        losses = [step(state, batch, np.float32(0))[1] for batch in validation]
        return -10 * np.mean(losses) / np.log(10)

    print(f"{score():.3f} dB at the start, with {deadline - time.monotonic():.0f} s left")
    rng, began, steps = np.random.default_rng(0), time.monotonic(), 0
    if began >= deadline:
        raise SystemExit("compiling took all of the time; give more seconds")
    while not stock.batches:
        time.sleep(0.1)
    for part in range(1, REPORTS + 1):
        while (done := (time.monotonic() - began) / (deadline - began)) < part / REPORTS:
            steps += 1
            rate = PEAK_RATE * min(1, steps / WARM_UP, (1 - done) / 0.7)
            batch = stock.batches[rng.integers(len(stock.batches))]
            state, _ = step(state, batch, np.float32(rate))
        print(f"{score():.3f} dB after {steps} steps on {stock.made} batches", flush=True)
    model.set_weights(state[0])


def network(name, folder):
    architecture, tag = name.split(".")
    if architecture == "stack_unet":
        return with_neighbors(kdenoise.load(folder / f"fast_unet.{tag}.keras"))
    return kdenoise.build_fast_unet((None, None, CHANNELS[tag]), **SHAPES[tag])


def main():
    deadline = time.monotonic()
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("jobs", nargs="+", metavar="PRESET=SECONDS")
    parser.add_argument("--clean", nargs="+", required=True)
    parser.add_argument("--validation", required=True)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--batch-size", type=int, default=64)
    parser.add_argument("--gigabytes", type=float, default=40, help="of batches on the GPU")
    options = parser.parse_args()
    jobs = dict(job.split("=") for job in options.jobs)
    photos = {"clean": read(*options.clean), "validation": read(options.validation)}
    samplers.update({(name, use): sampler(name, photos[use]) for name in jobs for use in photos})

    workers = max(1, cores() - 1)
    forked = multiprocessing.get_context("fork")  # safe, since JAX has not started yet
    with tempfile.TemporaryDirectory() as folder, forked.Pool(workers, start_worker) as pool:

        def upload(path):
            batch = np.load(path)
            path.unlink()
            return jax.device_put(batch).block_until_ready()

        for name, seconds in jobs.items():
            deadline += float(seconds)
            rest = options.batch_size, folder
            requests = [((name, "validation"), n, *rest) for n in range(VALIDATION_BATCHES)]
            validation = pool.starmap_async(write_batch, requests, chunksize=1)

            def fetch(number, name=name, rest=rest):
                return upload(pool.apply(write_batch, ((name, "clean"), number, *rest)))

            print(f"{name} on {jax.devices()[0].device_kind}", flush=True)
            stock = Stock(fetch, workers + 4, options.gigabytes)
            model = network(name, options.output)
            train(model, stock, list(map(upload, validation.get())), deadline)
            stock.close()
            model.save(options.output / f"{name}.keras")


if __name__ == "__main__":
    main()
