"""The choice of devices, with stand-ins for GPUs."""

import os
import sys
from types import SimpleNamespace

import keras
import pytest
import tensorflow as tf

import kdenoise
from kdenoise.cli import main
from kdenoise.training import devices


@pytest.fixture
def tensorflow_sees(monkeypatch):
    def see(*gpus):
        for name in ("get_visible_devices", "list_physical_devices"):
            monkeypatch.setattr(tf.config, name, lambda kind=None: list(gpus))
        monkeypatch.setattr(tf.config.experimental, "get_device_details", lambda gpu: gpu)
        monkeypatch.setattr(tf.config.experimental, "set_memory_growth", dict.setdefault)

    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return see


@pytest.mark.parametrize(("capability", "bfloat16"), [((7, 5), False), ((8, 0), True)])
def test_tensorflow_names_its_gpu(tensorflow_sees, capability, bfloat16):
    gpu = {"device_name": "Card", "compute_capability": capability}
    tensorflow_sees(gpu)
    chosen = devices.choose()
    assert (chosen.description, chosen.bfloat16) == ("Card with TensorFlow", bfloat16)
    assert True not in gpu
    chosen = devices.choose("cpu")
    assert (chosen.description, chosen.jit_compile) == ("the CPU with TensorFlow", False)
    assert True in gpu  # its memory may grow, and so is not claimed


@pytest.mark.parametrize("has_card", [True, False])
def test_a_gpu_without_its_libraries_is_reported(tensorflow_sees, monkeypatch, has_card):
    tensorflow_sees()
    monkeypatch.setattr(devices, "_has_nvidia_gpu", lambda: has_card)
    assert ("could not load its libraries" in str(devices.choose().warning)) == has_card
    assert devices.choose("cpu").warning is None
    with pytest.raises(ValueError, match="could not load" if has_card else "finds no GPU"):
        devices.choose("gpu")


@pytest.mark.parametrize(("capability", "bfloat16"), [("7.5", False), ("10.0", True)])
def test_jax_gives_bfloat16_to_recent_gpus_only(monkeypatch, capability, bfloat16):
    gpu = SimpleNamespace(platform="gpu", device_kind="Card", compute_capability=capability)
    monkeypatch.setitem(sys.modules, "jax", SimpleNamespace(devices=lambda: [gpu]))
    monkeypatch.setattr(keras.backend, "backend", lambda: "jax")
    monkeypatch.setattr(keras.distribution, "list_devices", lambda: ["gpu:0"])
    chosen = devices.choose("gpu")
    assert (chosen.description, chosen.bfloat16) == ("Card with jax", bfloat16)


def test_the_command_hides_gpus_when_told_to_use_the_cpu(monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.setitem(vars(kdenoise), "train", lambda **options: None)
    assert main(["train", "ae", "--device", "cpu", "-o", "m.keras"]) == 0
    assert (os.environ["CUDA_VISIBLE_DEVICES"], os.environ["JAX_PLATFORMS"]) == ("-1", "cpu")
