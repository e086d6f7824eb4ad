"""How large a file may be, checked from its header before anything is decoded."""

import math

MAX_PIXELS = 1_000_000_000  # in one file, over all the planes that are in memory at once
MAX_STREAMED_PIXELS = 1_000_000_000_000  # in a file that is read a few planes at a time


class NoRoom(Exception):
    """The file is within the limit, but too large to be read beside others."""


def check_size(
    pixels: int, nbytes: int = 0, room: float = math.inf, streamed: bool = False
) -> None:
    """Raise unless this many pixels are allowed, and their `nbytes` fit into `room`."""
    most = MAX_STREAMED_PIXELS if streamed else MAX_PIXELS
    if pixels > most:
        raise ValueError(
            f"it has {pixels // 10**6:,} megapixels, and the limit is {most // 10**6:,}"
        )
    if nbytes > room:
        raise NoRoom


def count_pixels(values: int, samples: int) -> int:
    """Up to four samples make one pixel. More are bands, and each counts as a plane."""
    return values // samples if 0 < samples <= 4 else values
