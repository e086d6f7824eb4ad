"""Trying a newly converted LiteRT model out, to find the description that its file is to carry."""

import keras
import numpy as np

from kdenoise.architectures.description import is_adaptive, neighbors_of, plane_shape, total_stride
from kdenoise.runtime.litert_file import Description, LiteRTFile
from kdenoise.runtime.litert_runner import interpreted
from kdenoise.runtime.tiling import Network, measure_reach

_INT8_ERROR = 0.002  # of the range; half of an 8-bit level


def describe(model: keras.Model, content: bytes) -> Description:
    height, width, channels = plane_shape(model)
    stride, adaptive = total_stride(model)[0], is_adaptive(model)
    neighbors = neighbors_of(model)
    if height or width:  # its tiles fade into each other, and need a tile's room
        reach = max(height or 0, width or 0)
        return Description(channels, adaptive, stride, reach, False, height, width, neighbors)
    network = interpreted(lambda: content)
    reach = measure_reach(network, (channels or 1) * (1 + neighbors), stride)
    int8 = adaptive and _int8_error(network, content, channels or 1, neighbors) < _INT8_ERROR
    return Description(channels, adaptive, stride, reach, int8, neighbors=neighbors)


def _int8_error(network: Network, content: bytes, channels: int, neighbors: int) -> float:
    """What int8 changes in the result for noisy blocks of random brightness."""
    rng = np.random.default_rng(0)
    blocks = rng.uniform(0.1, 0.9, (1, 5, 5, channels)).repeat(13, axis=1).repeat(13, axis=2)
    blocks = np.tile(blocks, 1 + neighbors)
    image = (blocks + rng.normal(0, 0.04, blocks.shape)).astype(np.float32)
    int8 = interpreted(lambda: bytes(LiteRTFile(content).to_int8()))
    return float(np.std(int8(image) - network(image)))
