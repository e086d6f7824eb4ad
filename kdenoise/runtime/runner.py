"""A model made ready to run on arrays, whichever library runs it."""

from collections.abc import Callable
from dataclasses import dataclass

from kdenoise.runtime.tiling import Network


@dataclass(frozen=True)
class Runner:
    """A network that takes float32 batches of any size, and what tiling must know about it."""

    network: Network
    channels: int | None  # None takes any
    adaptive: bool  # whether it takes any pixel range
    stride: int
    reach: Callable[[int], int]  # by channels; a function, because measuring it takes time
    tile_pixels: int  # the most in one call
    batch_pixels: int  # small planes run together, but not past what the caches hold
    fills_cores: bool  # whether one call does; if not, calls from several threads do
    neighbors: int  # the planes that follow the one to denoise, on the channel axis
    int8: Network | None = None  # faster, with errors of about a thousandth of the contrast
