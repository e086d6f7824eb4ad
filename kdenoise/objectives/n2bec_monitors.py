"""Making `EarlyStopping`, `ModelCheckpoint` and their like judge N2BeC rightly."""

import math
from typing import Any

import keras


def stage_aware(callbacks: Any) -> Any:
    """The callbacks of a `fit`, told that a higher PSNR is better, and when to judge."""
    if isinstance(callbacks, keras.callbacks.CallbackList):
        return callbacks
    callbacks = keras.tree.flatten(callbacks or [])
    monitors = [each for each in callbacks if hasattr(each, "monitor") and hasattr(each, "best")]
    for monitor in monitors:
        if getattr(monitor, "mode", "") == "auto" and monitor.monitor.endswith(("psnr", "ssim")):
            monitor.mode = "max"
    return [*callbacks, _Grace(monitors)] if monitors else callbacks


class _Grace(keras.callbacks.Callback):
    """The initial stage makes f_D a blur on purpose, so none of its epochs is the best. And f_D
    leaves that blur in spurts, so a stall in the first half of the schedule stops nothing."""

    def __init__(self, monitors: list[Any]) -> None:
        super().__init__()
        self.monitors = monitors
        self.at_start: list[dict[str, Any]] = []

    def on_train_begin(self, logs: Any = None) -> None:
        self.at_start = [
            {name: getattr(m, name) for name in ("best", "best_weights") if hasattr(m, name)}
            for m in self.monitors
        ]

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        if 2 * int(keras.ops.convert_to_numpy(self.model.step)) < self.model.total_steps:
            for monitor in self._patient():
                monitor.wait = -math.inf

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        for monitor in self._patient():
            monitor.wait = max(monitor.wait, 0)
        if logs["stage"] == 0 and not self.model.warm_start:
            for monitor, state in zip(self.monitors, self.at_start, strict=True):
                vars(monitor).update(state)

    def _patient(self) -> list[Any]:
        return [monitor for monitor in self.monitors if hasattr(monitor, "wait")]
