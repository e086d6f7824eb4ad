"""Where training runs, and in what precision. TensorFlow is imported only as the backend."""

import os
import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import keras

from kdenoise.objectives.replicas import on_tensorflow, spans_machines

DEVICES = ("auto", "cpu", "gpu")
_BFLOAT16_CAPABILITY = 8  # older GPUs emulate it, slowly, or lack it


@dataclass(frozen=True)
class Placement:
    """The devices of a run."""

    description: str
    bfloat16: bool  # whether they compute in it natively
    scope: Callable[[], AbstractContextManager[Any]] = nullcontext
    jit_compile: bool | str = "auto"
    machine: int | None = None  # which one this is, in a cluster
    warning: str | None = None


def choose(device: str = "auto") -> Placement:
    if device not in DEVICES:
        raise ValueError(f"device must be one of {', '.join(DEVICES)}; got {device!r}")
    return _on_tensorflow(device) if on_tensorflow() else _on_other_backend(device)


def _on_tensorflow(device: str) -> Placement:
    import tensorflow as tf

    gpus = tf.config.get_visible_devices("GPU")
    if device == "cpu":
        for gpu in gpus:  # or TensorFlow would take nearly all of its memory
            with suppress(RuntimeError, ValueError):  # it has started, or was set up otherwise
                tf.config.experimental.set_memory_growth(gpu, True)
        gpus = []
    fault = None if gpus or device == "cpu" else _why_no_gpu(tf)
    if device == "gpu" and not gpus:
        raise ValueError(fault or "device is gpu, but TensorFlow finds no GPU")

    own = None if tf.distribute.has_strategy() else _strategy(len(gpus) > 1)
    strategy = own or tf.distribute.get_strategy()
    distributed = bool(own) or tf.distribute.has_strategy()
    if distributed:
        on_gpus = any("GPU" in name.upper() for name in strategy.extended.worker_devices)
        if device != "auto" and on_gpus != (device == "gpu"):
            raise ValueError(
                f"device is {device}, but the strategy runs on "
                + ", ".join(strategy.extended.worker_devices)
            )
        gpus = gpus if on_gpus else []

    details = [tf.config.experimental.get_device_details(gpu) for gpu in gpus]
    names = ", ".join(each.get("device_name", "a GPU") for each in details) or "the CPU"
    if strategy.num_replicas_in_sync > 1:
        names += f" ({strategy.num_replicas_in_sync} replicas, {type(strategy).__name__})"
    capabilities = [each.get("compute_capability", (0, 0))[0] for each in details]
    scope = own.scope if own else nullcontext
    if device == "cpu" and not distributed:
        scope = _cpu_scope
    return Placement(
        f"{names} with TensorFlow",
        min(capabilities) >= _BFLOAT16_CAPABILITY if gpus else _cpu_has_bfloat16(),
        scope,
        # Keras turns XLA on wherever there is a GPU, even an unused one. It is slow on a CPU.
        jit_compile="auto" if gpus else False,
        machine=_machine(strategy) if spans_machines(strategy) else None,
        warning=fault,
    )


def _on_other_backend(device: str) -> Placement:
    backend = keras.backend.backend()
    accelerator = None
    if device != "cpu":
        listed = keras.distribution.list_devices()
        accelerator = next((name for name in listed if not name.startswith("cpu")), None)
    if device == "gpu" and not (accelerator or "").startswith(("gpu", "cuda")):
        raise ValueError(f"device is gpu, but {backend} finds no GPU; install its CUDA build")
    if accelerator is None:
        return Placement(f"the CPU with {backend}", False, _cpu_scope)
    if backend != "jax":
        return Placement(f"{accelerator} with {backend}", False)
    import jax

    first = jax.devices()[0]
    major = str(getattr(first, "compute_capability", "")).partition(".")[0]
    recent = first.platform == "tpu" or (major.isdigit() and int(major) >= _BFLOAT16_CAPABILITY)
    return Placement(f"{first.device_kind} with jax", recent)


def _cpu_scope() -> AbstractContextManager[Any]:
    return keras.device("cpu:0")


@cache
def _strategy(several_gpus: bool) -> Any:
    """All machines in TF_CONFIG, or else all GPUs."""
    import tensorflow as tf

    if "TF_CONFIG" in os.environ:
        return tf.distribute.MultiWorkerMirroredStrategy()
    return tf.distribute.MirroredStrategy() if several_gpus else None


def _machine(strategy: Any) -> int:
    cluster = strategy.cluster_resolver
    chiefs = len(cluster.cluster_spec().as_dict().get("chief", ()))
    return 0 if cluster.task_type == "chief" else chiefs + int(cluster.task_id)


def _has_nvidia_gpu() -> bool:
    cards = Path("/proc/driver/nvidia/gpus")
    # Windows and WSL have no such folder, but their driver brings this program.
    windows = os.name == "nt" or Path("/dev/dxg").exists()
    return any(cards.glob("*")) or (windows and shutil.which("nvidia-smi") is not None)


def _why_no_gpu(tf: Any) -> str | None:
    """TensorFlow says this only at a log level that kdenoise turns off."""
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if hidden or tf.config.list_physical_devices("GPU") or not _has_nvidia_gpu():
        return None
    return (
        "this machine has an NVIDIA GPU, but TensorFlow could not load its libraries. Install "
        "kdenoise's gpu extra (on Windows, inside WSL 2); TF_CPP_MIN_LOG_LEVEL=0 shows the cause"
    )


def _cpu_has_bfloat16() -> bool:
    cpu = Path("/proc/cpuinfo")
    one_dnn = os.environ.get("TF_ENABLE_ONEDNN_OPTS", "1") == "1"  # on by default for such CPUs
    return one_dnn and cpu.exists() and "avx512_bf16" in cpu.read_text()
