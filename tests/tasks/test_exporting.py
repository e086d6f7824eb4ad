from pathlib import Path

import numpy as np
import pytest
from conftest import foreign_unet, python, tiny_unet

import kdenoise
from kdenoise.runtime.opening import runner_for

CHECK = """
import sys
import numpy as np, onnxruntime, tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

for name in sys.argv[1:]:
    saved = tf.saved_model.load(name)
    lite = Interpreter(f"{name}.tflite").get_signature_runner()
    onnx = onnxruntime.InferenceSession(f"{name}.onnx")
    for noisy, expected in np.load(f"{name}.npz").values():
        for result in (
            saved.serve(noisy),
            saved.signatures["serving_default"](noisy=tf.constant(noisy))["denoised"],
            lite(noisy=noisy)["denoised"],
            onnx.run(["denoised"], {"noisy": noisy})[0],
        ):
            np.testing.assert_allclose(result, expected, atol=1e-4, strict=True)
assert "kdenoise" not in sys.modules
"""


def test_each_format_runs_alone_at_odd_sizes():
    unet = kdenoise.build_simple_unet((16, 16, 1), width=2)
    models = {
        "foreign": foreign_unet(),
        "default": "fast_unet.color",
        "paper": kdenoise.build_dual_sep_ae(weights="gaussian"),
        "trainer": kdenoise.N2BeC(unet, kdenoise.build_noise_extractor((16, 16, 1)), 10),
    }
    for name, model in models.items():
        for suffix in ("", ".tflite", ".onnx", ".keras"):
            kdenoise.export(model, name + suffix)
        loaded, rng = kdenoise.load(f"{name}.keras"), np.random.default_rng(0)
        shapes = [(*sides, loaded.input_shape[-1]) for sides in ((1, 37, 51), (3, 1, 2))]
        images = [rng.random(shape, dtype=np.float32) for shape in shapes]
        np.savez(name, *([image, runner_for(loaded).network(image)] for image in images))
    python("-c", CHECK, *models)


def test_onnx_has_four_axes_even_if_the_converter_leaves_five(monkeypatch):
    import onnxruntime
    import tensorflow as tf
    import tf2onnx

    convert = tf2onnx.convert.from_function

    def with_five_axes(function, signature, **options):
        faulty = tf.function(lambda noisy: {"denoised": function(noisy)["denoised"][None]})
        return convert(faulty, signature, **options)

    monkeypatch.setattr(tf2onnx.convert, "from_function", with_five_axes)
    model, image = tiny_unet(), np.random.default_rng(0).random((2, 9, 9, 1), dtype=np.float32)
    session = onnxruntime.InferenceSession(kdenoise.export(model, "m.onnx"))
    [result] = session.run(None, {"noisy": image})
    np.testing.assert_allclose(result, model(image).numpy(), atol=1e-5, strict=True)


def test_exporting_twice_replaces_only_an_export():
    import tensorflow as tf

    image = np.random.default_rng(0).random((1, 9, 9, 1), dtype=np.float32)
    for model in (tiny_unet(), tiny_unet()):
        kdenoise.export(model, "out/1")
        np.testing.assert_allclose(
            tf.saved_model.load("out/1").serve(image), model(image), atol=1e-6
        )
    Path("out/1/notes.txt").write_text("mine")
    with pytest.raises(FileExistsError):
        kdenoise.export(model, "out/1")
    with pytest.raises(ValueError, match=r"\.tflite"):
        kdenoise.export(model, "model.h5")

    model.export("by_keras", verbose=False)
    saved = tf.saved_model.load("by_keras")
    np.testing.assert_allclose(saved.serve(image), model(image), atol=1e-6)


def test_a_trained_model_and_strangers_files_are_not_replaced():
    tiny_unet().save("trained.keras")
    before = Path("trained.keras").read_bytes()
    with pytest.raises(FileExistsError):
        kdenoise.export("fast_unet.gray", "trained.keras")
    assert Path("trained.keras").read_bytes() == before
    kdenoise.export(tiny_unet(), "trained.keras", overwrite=True)
    assert Path("trained.keras").read_bytes() != before

    kdenoise.export("trained.keras", "saved")
    Path("saved/variables/mine.txt").write_text("mine")
    with pytest.raises(FileExistsError):
        kdenoise.export("trained.keras", "saved", overwrite=True)


def test_an_int8_export_is_smaller_and_nearly_the_same(noisy_gray):
    from ai_edge_litert.interpreter import Interpreter

    model, image = kdenoise.load("fast_unet.gray"), noisy_gray[None, ..., None] / np.float32(255)
    path = kdenoise.export(model, "m.tflite", int8=True)
    assert path.stat().st_size < 1.1 * model.count_params()
    result = Interpreter(str(path)).get_signature_runner()(noisy=image)["denoised"]
    assert 1e-5 < np.std(result - model(image)) < 2e-3
    with pytest.raises(ValueError, match=r"int8.*\.tflite"):
        kdenoise.export(model, "m.onnx", int8=True)


def test_a_fast_unet_that_its_user_changed_exports_as_it_is():
    from ai_edge_litert.interpreter import Interpreter

    model = tiny_unet()
    model.get_layer("encoder_0_1_expand").dilation_rate = (2, 2)
    model.get_layer("head").enable_lora(1)
    model.get_layer("head").lora_kernel_b.assign(np.ones((1, 4), np.float32))
    image = np.random.default_rng(0).random((1, 9, 9, 1), dtype=np.float32)
    lite = Interpreter(str(kdenoise.export(model, "m.tflite"))).get_signature_runner()
    np.testing.assert_allclose(lite(noisy=image)["denoised"], model(image), atol=1e-5)
