"""Running a `fast_unet` down an image a few rows at a time, so that its features stay in the cache.

The network is the signature "strip" from `exporting.export_preset`. Its inputs are:

- `noisy`: the strip, with a mirrored `MARGIN` all round;
- `real`: for the `LAG` rows above the strip and then its own, 1 in an image and 0 outside;
- `kept_<number>_<step>`: rows of features from the strip before, at 1/step of the width.

It returns `kept_...` for the next strip, and `change`, which lies `LAG` rows above this one.
So nothing is computed twice, and the result is that of the whole image.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from kdenoise.pixels.axes import round_up

if TYPE_CHECKING:
    from ai_edge_litert.interpreter import SignatureRunner

LAG = 32
MARGIN = 2
_PIXELS = 16_000  # in a strip, unless the fewest rows have more


def in_strips(run: SignatureRunner, stride: int, batch: np.ndarray) -> np.ndarray:
    """Denoise a batch with a network whose total stride is `stride`."""
    count, height, width, channels = batch.shape
    rows, columns = round_up(height, stride), round_up(width, stride)
    block = 4 * stride  # which gives each level a row in each of Winograd's four phases
    total, step = round_up(rows + LAG, block), round_up(_PIXELS / (count * columns), block)
    down = np.pad(np.arange(height), (MARGIN, total - height + MARGIN), "reflect")
    across = ((0, 0), (0, 0), (MARGIN, columns - width + MARGIN), (0, 0))
    real = np.pad(np.ones(rows, np.float32), (LAG, total - rows))
    kept = {}
    for name, details in run.get_input_details().items():
        if name.startswith("kept"):
            _, held, _, depth = details["shape"]
            kept[name] = np.zeros((count, held, columns // int(name.split("_")[2]), depth), "f")
    result = np.empty((count, total, width, channels), np.float32)
    for top in range(0, total, step):
        strip = np.pad(batch[:, down[top : top + step + 2 * MARGIN]], across, "reflect")
        kept = run(noisy=strip, real=real[top : top + step + LAG], **kept)
        change = kept.pop("change").reshape(count, -1, columns, channels)
        result[:, top : top + step] = change[:, :, :width]
    result = result[:, LAG : LAG + height]
    result += batch
    return result
