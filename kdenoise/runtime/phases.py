"""Features whose rows are dealt out to four tensors, and how to reach the rows around them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import tensorflow as tf

from kdenoise.architectures.custom_layers import Shape, Tensor
from kdenoise.runtime.strips import LAG


@dataclass(frozen=True, eq=False)
class Features:
    """Four phases of one height, of which phase p has the rows p, p + 4, p + 8 and so on."""

    phases: list[Tensor]
    step: int  # the image's rows for each row of these
    lag: int = 0  # in a strip, how many of their own rows these lie above the input's

    def map(self, function: Callable[[Tensor], Tensor]) -> Features:
        return replace(self, phases=[function(phase) for phase in self.phases])


def mix_rows(x: Tensor, weights: tuple[int, ...], stride: int = 1) -> Tensor:
    """A weighted sum of neighbouring rows, in each channel."""
    kernel = np.tile(np.reshape(weights, (-1, 1, 1, 1)), (1, 1, x.shape[-1], 1))
    return tf.nn.depthwise_conv2d(x, kernel.astype(np.float32), (1, stride, 1, 1), "SAME")


class WholeImage:
    """The rows of an image whose height is a multiple of `stride`, with filling below it."""

    wait = 0  # the lag that a 3×3 convolution adds, because the row below is yet to come
    lead = 0  # the rows that `real` has above the input

    def __init__(self, real: Tensor, stride: int) -> None:
        self.real, self.stride = real, stride

    def rows(self, x: Features, first: int) -> Tensor:
        """The rows first, first + 4 and so on, with zeros just outside the image."""
        shift, p = divmod(first, 4)
        phase, row = x.phases[p], p - x.lag
        if self._can_be_outside(row % 4, x.step):
            start, step = row * x.step, 4 * x.step
            real = self.real[self.lead + start : start - step + 1 : step]
            phase *= tf.reshape(real, (1, -1, 1, 1))
        return self._shifted(phase, shift, (x, first)) if shift else phase

    def delayed(self, x: Features, lag: int) -> Features:
        if lag == x.lag:
            return x
        return replace(x, phases=[self.rows(x, p + x.lag - lag) for p in range(4)], lag=lag)

    def _can_be_outside(self, phase: int, step: int) -> bool:
        """Whether a row next to the image can be in this phase. No result depends on the others."""
        return phase % (self.stride // step) == 0

    def _shifted(self, phase: Tensor, shift: int, key: tuple[Features, int]) -> Tensor:
        return mix_rows(phase, (1, 0, 0) if shift < 0 else (0, 0, 1))


class Strip(WholeImage):
    """The rows of a strip, and those kept from the strip before. See `strips`."""

    wait, lead = 1, LAG

    def __init__(self, real: Tensor, stride: int, earlier: dict[str, Tensor]) -> None:
        """A trace with nothing in `earlier` serves to find the `shapes` that belong there."""
        super().__init__(real, stride)
        self.earlier = earlier
        self.kept: dict[str, Tensor] = {}
        self.shapes: dict[str, Shape] = {}
        self._numbers: dict[tuple[Features, int], int] = {}

    def _can_be_outside(self, phase: int, step: int) -> bool:
        return phase == 3 or super()._can_be_outside(phase, step)

    def _shifted(self, phase: Tensor, shift: int, key: tuple[Features, int]) -> Tensor:
        if shift > 0:
            raise ValueError(f"the network is too deep for strips that lag by {LAG} rows")
        name = f"kept_{self._numbers.setdefault(key, len(self._numbers))}_{key[0].step}"
        self.shapes[name] = (None, -shift, None, phase.shape[3])
        joined = tf.concat([self.earlier.get(name, phase), phase], axis=1)
        self.kept[name] = joined[:, shift:]
        return joined[:, :shift]
