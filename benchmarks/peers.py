"""What we measure against: BM3D, and DnCNN-B and FFDNet from their authors' weights.

A folder holds dncnn_gray.npz, dncnn_color.npz, ffdnet_gray.npz and ffdnet_color.npz. Each has
`kernel_NN` (height, width, in, out) and `bias_NN` for a chain of 3×3 convolutions.
"""

from pathlib import Path

import keras
import numpy as np
from keras import ops


def _chain(x, folder, name, channels):
    weights = np.load(Path(folder, f"{name}_{'color' if channels == 3 else 'gray'}.npz"))
    kernels = sorted(key for key in weights if key.startswith("kernel"))
    for key in kernels:
        activation = None if key == kernels[-1] else "relu"
        layer = keras.layers.Conv2D(
            weights[key].shape[-1], 3, padding="same", activation=activation
        )
        x = layer(x)
        layer.set_weights([weights[key], weights[key.replace("kernel", "bias")]])
    return x


def dncnn(folder, channels):
    noisy = keras.Input((None, None, channels))
    return keras.Model(noisy, noisy - _chain(noisy, folder, "dncnn", channels))


def ffdnet(folder, channels, sigma):
    """FFDNet, told the noise's σ. The image's sides must be even."""
    noisy = keras.Input((None, None, channels))
    # Space-to-depth and the channel of σ, as one convolution: XNNPACK fails on the plain ops.
    depth = 4 * channels
    gather = keras.layers.Conv2D(depth + 1, 2, strides=2)
    x = gather(noisy)
    kernel = np.eye(depth, depth + 1).reshape(2, 2, channels, depth + 1)
    gather.set_weights([kernel, np.eye(depth + 1)[-1] * sigma / 255])
    return keras.Model(noisy, ops.depth_to_space(_chain(x, folder, "ffdnet", channels), 2))


def block_matching(image, sigma):
    import bm3d

    run = bm3d.bm3d_rgb if image.shape[-1] == 3 else bm3d.bm3d
    return run(image.squeeze(), sigma / 255).reshape(image.shape)
