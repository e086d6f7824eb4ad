"""What an array's axes mean, and which parts of it are denoised together."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

ChannelAxis = int | None | Literal["auto"]


@dataclass(frozen=True)
class Layout:
    """An array's axes, in tifffile's letters.

    Y and X span a plane, S holds the samples of a pixel, C holds independent channels, and
    any other letter stacks planes. `rgb` says that the first three samples are a colour, and
    `alpha` that the sample after the gray or colour ones is transparency.
    """

    axes: str
    rgb: bool = False
    alpha: bool = False

    @classmethod
    def of(cls, shape: tuple[int, ...], channel_axis: ChannelAxis = "auto") -> Layout:
        """Read a bare shape: 2 channels are gray and alpha, 3 are RGB, and 4 are RGBA."""
        if len(shape) < 2:
            raise ValueError(
                f"an image needs a height and a width; got shape {shape}. "
                "Pass (height, width), (height, width, channels) or a stack of either"
            )
        if channel_axis == "auto":
            channel_axis = -1 if len(shape) > 2 and shape[-1] <= 4 else None
        if channel_axis is None:
            return cls("Q" * (len(shape) - 2) + "YX")
        if len(shape) < 3 or channel_axis not in range(-len(shape), len(shape)):
            raise ValueError(
                f"channel_axis={channel_axis!r} does not fit shape {shape}: pass the axis that "
                "holds the channels beside a height and a width, or None for gray planes"
            )
        letters = list("Q" * (len(shape) - 3) + "YX")
        letters.insert(channel_axis % len(shape), "S")
        count = shape[channel_axis]
        return cls("".join(letters), rgb=count in (3, 4), alpha=count in (2, 4))

    def arrange(self, array: np.ndarray) -> np.ndarray:
        """A view of shape (channel, ..., height, width, samples)."""
        missing = [letter for letter in "CS" if letter not in self.axes]
        axes = self.axes + "".join(missing)
        array = array[(..., *[None] * len(missing))]
        return np.moveaxis(array, [axes.index(letter) for letter in "CYXS"], [0, -3, -2, -1])

    def stacks(self, array: np.ndarray) -> list[np.ndarray]:
        """Views of shape (..., height, width, 1 or 3) that cover everything but alpha."""
        views = []
        first = 3 if self.rgb else 1
        for channel in self.arrange(array):
            views.append(channel[..., :first])
            others = range(first + self.alpha, channel.shape[-1])
            views += [channel[..., index : index + 1] for index in others]
        return views


def round_up(value: float, multiple: int) -> int:
    return math.ceil(value / multiple) * multiple


def planes(stack: np.ndarray) -> list[np.ndarray]:
    """The (height, width, channels) views of a stack."""
    return [stack[index] for index in np.ndindex(stack.shape[:-3])]


def drop_equal_channels(stack: np.ndarray) -> np.ndarray:
    """Gray that is stored as three equal channels becomes one channel; all else is unchanged."""
    if stack.shape[-1] == 1:
        return stack
    for part in (stack[..., ::16, ::16, :], stack):  # a glance settles nearly every photo
        if not all(np.array_equal(part[..., 0], part[..., other]) for other in (1, 2)):
            return stack
    return stack[..., :1]
