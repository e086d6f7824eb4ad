"""A Keras callback that shows how training is going."""

import os
import sys
from pathlib import Path
from typing import Any

import keras
import numpy as np

from kdenoise import plot
from kdenoise.tasks.denoising import denoise


class ProgressPictures(keras.callbacks.Callback):
    """After each epoch, denoises one image with the model being trained, and pictures it.

    In Jupyter, each picture replaces the last. The latest is also kept as `.figure`.

    Args:
        noisy: The image to denoise.
        clean: Its clean version, for PSNR.
        folder: Where to save the pictures, as `epoch_001.png` and so on.

    >>> pictures = ProgressPictures(np.random.rand(32, 32), folder="pictures")
    """

    def __init__(
        self,
        noisy: np.ndarray,
        clean: np.ndarray | None = None,
        *,
        folder: str | os.PathLike[str] | None = None,
    ) -> None:
        super().__init__()
        self.noisy, self.clean, self.folder = noisy, clean, folder
        self.figure: plot.Figure | None = None
        self._display: Any = None

    def on_epoch_end(self, epoch: int, logs: dict[str, float] | None = None) -> None:
        self.figure = plot.comparison(self.noisy, denoise(self.noisy, self.model), self.clean)
        self.figure.suptitle(f"epoch {epoch + 1}")
        if self.folder is not None:
            plot.save(self.figure, Path(self.folder, f"epoch_{epoch + 1:03}.png"))
        if self._display:
            self._display.update(self.figure)
        elif "ipykernel" in sys.modules:
            from IPython.display import display

            self._display = display(self.figure, display_id=True)
