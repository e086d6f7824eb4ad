"""Ship a trained model as a preset, or replace a preset's weights.

    python benchmarks/add_preset.py dual_sep_ae.speckle mine.keras \\
        --purpose "..." --data "..." --terms "..." --command "kdenoise train ..."

It writes the weights, the LiteRT graph where the preset runs on one, the row of
weights/presets.json and the output that the tests pin. Run score_presets.py afterwards.
"""

import argparse
import io
import json
import tempfile
from pathlib import Path

import h5py
import numpy as np

import kdenoise
from kdenoise.architectures.description import is_adaptive, total_stride
from kdenoise.models.builders import builder_of
from kdenoise.runtime.litert_file import LiteRTFile
from kdenoise.runtime.tiling import measure_reach
from kdenoise.zoo.presets import checksum

ROOT = Path(__file__).parent.parent
TABLE = ROOT / "weights" / "presets.json"
UNETS = ("fast_unet", "stack_unet")
TEXTS = ("purpose", "data", "terms", "command")


def order(name):
    """The defaults come first, and a Gaussian model before those that start from it."""
    architecture, _, tag = name.partition(".")
    return (
        architecture != "fast_unet",
        architecture != "stack_unet",
        architecture != "n2bec",
        architecture,
        tag != "gaussian",
        tag,
    )


def halve(path):
    """Store a file's arrays as float16, which Keras converts back as it loads them."""
    with h5py.File(io.BytesIO(path.read_bytes())) as full, h5py.File(path, "w") as half:

        def copy(name, item):
            if isinstance(item, h5py.Dataset):
                half.create_dataset(name, data=item[()].astype(np.float16))
            else:
                half.create_group(name).attrs.update(item.attrs)

        full.visititems(copy)


def graph(model, weights):
    """The model's LiteRT export, without the kernels that its weights file holds."""
    with tempfile.TemporaryDirectory() as folder:
        export = LiteRTFile(kdenoise.export(model, Path(folder, "model.tflite")).read_bytes())
    return bytes(export.leave_kernels_in(weights.read_bytes()))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("name")
    parser.add_argument("model")
    for text in TEXTS:
        parser.add_argument(f"--{text}", help="by default, the text that the preset has now")
    options = parser.parse_args()

    table = {row["name"]: row for row in json.loads(TABLE.read_text("utf-8"))}
    texts = {text: getattr(options, text) or table[options.name][text] for text in TEXTS}
    model = kdenoise.load(options.model)
    channels, stride = model.output_shape[-1], total_stride(model)[0]
    files = {".weights.h5": ROOT / "weights" / f"{options.name}.weights.h5"}
    model.save_weights(files[".weights.h5"])
    network, arguments = builder_of(model)
    if network in UNETS:
        halve(files[".weights.h5"])
        model.load_weights(files[".weights.h5"])
    if network in (*UNETS, "dual_sep_ae"):
        files[".graph"] = ROOT / "weights" / f"{options.name}.graph"
        files[".graph"].write_bytes(graph(model, files[".weights.h5"]))
    table[options.name] = {
        "name": options.name,
        "network": network,
        "channels": channels,
        "arguments": arguments,
        "adaptive": is_adaptive(model),
        "stride": stride,
        "reach": measure_reach(model.predict_on_batch, model.input_shape[-1], stride),
        **texts,
        "scores": {},
        "sha256": {suffix: checksum(path) for suffix, path in files.items()},
    }
    rows = [table[name] for name in sorted(table, key=order)]
    TABLE.write_text(json.dumps(rows, indent=2, ensure_ascii=False) + "\n", "utf-8")

    probe = np.random.default_rng(0).random((1, 21, 27, model.input_shape[-1]), dtype=np.float32)
    pinned = ROOT / "tests" / "saved" / f"{options.name}.npz"
    np.savez(pinned, noisy=probe, denoised=model.predict_on_batch(probe))


if __name__ == "__main__":
    main()
