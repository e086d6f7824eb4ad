"""Import this module, and plain `keras.models.load_model` opens any file that kdenoise saved.

Saved files name these objects and their configs, so both must stay as they are.
"""

import kdenoise.pixels.tensor_metrics  # noqa: F401  (registers `psnr` and `ssim`)
from kdenoise.architectures.custom_layers import (
    Crop,
    DepthToSpace,
    FirstChannels,
    NeighborConv2D,
    Pad,
    ZeroSumConv2D,
)
from kdenoise.objectives.muon import FlatThenLinear, Muon
from kdenoise.objectives.n2bec import N2BeC
from kdenoise.objectives.supervised import log_mse

__all__ = [
    "Crop",
    "DepthToSpace",
    "FirstChannels",
    "FlatThenLinear",
    "Muon",
    "N2BeC",
    "NeighborConv2D",
    "Pad",
    "ZeroSumConv2D",
    "log_mse",
]
