"""Grow a fast_unet to the shape of the `large` recipe, without changing its results.

    python benchmarks/grow.py color.keras grown.keras

Training then goes on from what the smaller network has learnt. Each new channel and block starts
with random inputs, and with outputs of zero wherever they reach the old network.
"""

import argparse

import keras

import kdenoise
from kdenoise.training.recipes import RECIPES


def grown_kernel(name, new, old):
    if old is None:
        return new * ("project" not in name)
    shape, phases = new.shape, 4 if name.startswith("up_") else 1  # a step up has four outputs
    new, old = (each.reshape(*each.shape[:3], phases, -1) for each in (new, old))
    new *= (1 if "expand" in name else 0.3) * old.std() / new.std()
    new[..., : old.shape[-1]] = 0
    new[:, :, : old.shape[2], :, : old.shape[-1]] = old
    return new.reshape(shape)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("output")
    options = parser.parse_args()
    small = kdenoise.load(options.model)
    kernels = {layer.name: layer.get_weights()[0] for layer in small.layers if layer.weights}
    keras.utils.set_random_seed(0)
    shape = RECIPES["fast_unet"]["large"].network.arguments
    large = kdenoise.build_fast_unet(small.input_shape[1:], **shape)
    for layer in large.layers:
        old = kernels.get(layer.name)
        layer.set_weights([grown_kernel(layer.name, new, old) for new in layer.get_weights()])
    large.save(options.output)


if __name__ == "__main__":
    main()
