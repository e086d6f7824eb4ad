"""Which builder made a model, found by building it again and comparing every layer."""

from collections.abc import Callable, Iterator
from typing import Any

import keras

from kdenoise.architectures import autoencoders, fast_unet, n2bec_networks
from kdenoise.architectures.description import neighbors_of, plane_shape

AUTOENCODERS: dict[str, Callable[..., keras.Model]] = {
    "ae": autoencoders.build_ae,
    "sep_ae": autoencoders.build_sep_ae,
    "dual_ae": autoencoders.build_dual_ae,
    "dual_sep_ae": autoencoders.build_dual_sep_ae,
}
BUILDERS: dict[str, Callable[..., keras.Model]] = {
    **AUTOENCODERS,
    "simple_unet": n2bec_networks.build_simple_unet,
    "fast_unet": fast_unet.build_fast_unet,
    "stack_unet": fast_unet.build_stack_unet,
}

type Blueprint = tuple[str, dict[str, Any]]  # a builder's name, and its arguments beside the shape


def builder_of(model: keras.Model) -> Blueprint | None:
    """What builds exactly this network, or None if it is from elsewhere or its user changed it."""
    for name, arguments in _candidates(model):
        try:
            twin = BUILDERS[name](plane_shape(model), **arguments)
        except ValueError:
            continue
        if _wiring(twin) == _wiring(model):
            return name, arguments
    return None


def with_side(model: keras.Model, side: int | None) -> keras.Model:
    """One of our networks built again for square images of this side. Others stay as they are."""
    height, width, channels = plane_shape(model)
    blueprint = None if (height, width) == (side, side) else builder_of(model)
    if blueprint is None:
        return model
    twin = BUILDERS[blueprint[0]]((side, side, channels), **blueprint[1])
    twin.name = model.name
    twin.set_weights(model.get_weights())
    for layer in (layer for layer in model.layers if layer.weights):
        twin.get_layer(layer.name).trainable = layer.trainable
    return twin


def _candidates(model: keras.Model) -> Iterator[Blueprint]:
    layers = {layer.name: layer for layer in model.layers}
    if not isinstance(model, keras.Function) or "denoised" not in layers:
        return
    if "stem" in layers:
        kernels = [weight.shape for weight in model.weights if len(weight.shape) == 4]
        shape, count = fast_unet.shape_from_kernels(kernels), neighbors_of(model)
        yield ("stack_unet", {"neighbors": count, **shape}) if count else ("fast_unet", shape)
    if hasattr(layers.get("down_1_1"), "filters"):
        yield "simple_unet", {"width": layers["down_1_1"].filters}
    if "first_encoder_1" in layers:
        dual = "dual_" * ("second_encoder_1" in layers)
        if "first_encoder_1_rows" in layers:
            yield f"{dual}sep_ae", {"factorized": True}
        else:
            separable = isinstance(layers["first_encoder_1"], keras.layers.SeparableConv2D)
            yield dual + "sep_" * separable + "ae", {}


def _wiring(model: keras.Model) -> list[Any]:
    """Each layer's class, inputs and settings, but for those that no trained result depends on."""

    def sources(tensors: Any) -> list[Any]:
        leaves = keras.tree.flatten(tensors)
        return [leaf for leaf in leaves if isinstance(leaf, str) and leaf in names]

    names = {layer.name for layer in model.layers}
    config = model.get_config()
    return [sources(config["output_layers"])] + [
        (
            layer["class_name"],
            sources(layer["inbound_nodes"]),
            {
                key: value
                for key, value in layer["config"].items()
                if not key.endswith(("initializer", "trainable", "dtype"))
            },
        )
        for layer in config["layers"]
    ]
