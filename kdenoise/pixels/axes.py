"""What an array's axes mean, and which parts of it are denoised together."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

type ChannelAxis = int | Literal["auto"] | None
type Window = tuple[slice, slice]  # rows and columns of a plane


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
        """Read a bare shape: 3 channels are RGB. Unless the axis is named, 2 are gray and alpha,
        and 4 are RGBA."""
        if len(shape) < 2:
            raise ValueError(
                f"an image needs a height and a width; got shape {shape}. "
                "Pass (height, width), (height, width, channels) or a stack of either"
            )
        guessed = channel_axis == "auto"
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
        alpha = guessed and count in (2, 4)
        return cls("".join(letters), rgb=count - alpha == 3, alpha=alpha)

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

    def opacity(self, array: np.ndarray) -> list[np.ndarray | None]:
        """For each of `stacks`, the view of the alpha that applies to it, or None."""
        first, views = 3 if self.rgb else 1, []
        for channel in self.arrange(array):
            views.append(channel[..., first : first + 1] if self.alpha else None)
            views += [None] * (channel.shape[-1] - first - self.alpha)
        return views


def round_up(value: float, multiple: int) -> int:
    return math.ceil(value / multiple) * multiple


def with_margin(window: Window, margin: int) -> tuple[Window, Window]:
    """A window with a margin where the plane has room, and where the first lies within that."""
    top, left = (max(0, span.start - margin) for span in window)
    rows, columns = window
    return (
        np.s_[top : rows.stop + margin, left : columns.stop + margin],
        np.s_[rows.start - top : rows.stop - top, columns.start - left : columns.stop - left],
    )


def planes(stack: np.ndarray) -> list[np.ndarray]:
    """The (height, width, channels) views of a stack."""
    return [stack[index] for index in np.ndindex(stack.shape[:-3])]


def drop_equal_channels(stack: np.ndarray, missing: np.ndarray | None = None) -> np.ndarray:
    """Gray that is stored as three equal channels becomes one channel; all else is unchanged."""
    if stack.shape[-1] == 1 or (missing is not None and (missing != missing[..., :1]).any()):
        return stack
    floats = stack.dtype.kind == "f"
    for window in (np.s_[..., ::16, ::16, :], ...):  # a glance settles nearly every photo
        part = stack[window] if missing is None else stack[window][~missing[window][..., 0]]
        for other in (1, 2):
            if not np.array_equal(part[..., 0], part[..., other], equal_nan=floats):
                return stack
    return stack[..., :1]
