"""Our LiteRT files: the description that they carry, and the types that their kernels can have."""

import copy
import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

_ENTRY = b"kdenoise"
_CONVOLUTION, _WIDEN = schema.BuiltinOperator.CONV_2D, schema.BuiltinOperator.DEQUANTIZE
_FLOATS = {schema.TensorType.FLOAT32: np.float32, schema.TensorType.FLOAT16: np.float16}


@dataclass(frozen=True)
class Description:
    """What running the model needs to know. The fields are those of `Runner`."""

    channels: int | None
    adaptive: bool
    stride: int
    reach: int
    int8: bool  # whether a trial showed that int8 kernels hardly change its results
    height: int | None = None  # of a model that takes one size alone
    width: int | None = None
    neighbors: int = 0


class LiteRTFile:
    """A `.tflite` file, open for changes. `bytes(file)` packs it again."""

    def __init__(self, content: bytes) -> None:
        self._model = schema.ModelT.InitFromPackedBuf(content, 0)
        self._graph = self._model.subgraphs[0]

    def __bytes__(self) -> bytes:
        builder = flatbuffers.Builder(sum(np.size(buffer.data) for buffer in self._model.buffers))
        builder.Finish(self._model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())

    def description(self) -> Description | None:
        for entry in self._model.metadata or ():
            if entry.name == _ENTRY:
                return Description(**json.loads(bytes(self._model.buffers[entry.buffer].data)))
        return None

    def describe(self, description: Description) -> LiteRTFile:
        entry = schema.MetadataT()
        text = json.dumps(asdict(description)).encode()
        entry.name, entry.buffer = _ENTRY, self._add_buffer(np.frombuffer(text, np.uint8))
        self._model.metadata = [*(self._model.metadata or ()), entry]
        return self

    def to_int8(self) -> LiteRTFile:
        """Store the hidden kernels as int8, and LiteRT quantises their inputs as they arrive.

        The first and the last convolution hold pixels, for which 8 bits are too few.
        """
        for operator, values in list(self._kernels())[1:-1]:
            steps = np.abs(values).max(axis=(1, 2, 3)).clip(1e-30) / 127
            levels = np.rint(values / steps[:, None, None, None]).astype(np.int8)
            operator.inputs = [*operator.inputs]
            operator.inputs[1] = self._add_like(operator.inputs[1], levels, schema.TensorType.INT8)
            scales = self._graph.tensors[-1].quantization = schema.QuantizationParametersT()
            scales.scale, scales.zeroPoint = steps, np.zeros(len(steps), np.int64)
        return self._without_unused()

    def to_float16(self) -> LiteRTFile:
        """Store as float16 the kernels that lose nothing by it. They still compute in float32."""
        code = schema.OperatorCodeT()
        code.builtinCode, code.deprecatedBuiltinCode, code.version = _WIDEN, _WIDEN, 3
        self._model.operatorCodes.append(code)
        for operator, values in list(self._kernels()):
            if np.array_equal(halves := values.astype(np.float16), values):
                widen, kernel = schema.OperatorT(), operator.inputs[1]
                widen.opcodeIndex, widen.outputs = len(self._model.operatorCodes) - 1, [kernel]
                widen.inputs = [self._add_like(kernel, halves, schema.TensorType.FLOAT16)]
                self._graph.tensors[kernel].buffer = 0  # the empty one
                self._graph.operators.insert(0, widen)
        return self._without_unused()

    def leave_kernels_in(self, weights: bytes) -> LiteRTFile:
        """Drop each float16 kernel that a Keras weights file has too, and note its offset there."""
        for tensor in self._graph.tensors:
            buffer = self._model.buffers[tensor.buffer]
            if tensor.type == schema.TensorType.FLOAT16 and buffer.data is not None:
                kernel = np.moveaxis(buffer.data.view(np.float16).reshape(tensor.shape), 0, -1)
                if (offset := weights.find(kernel.tobytes())) > 0:
                    buffer.data, buffer.offset = None, offset
        return self

    def take_kernels_from(self, weights: bytes) -> LiteRTFile:
        """Undo `leave_kernels_in`. Keras has the filters on the last axis, and LiteRT the first."""
        for tensor in self._graph.tensors:
            if (buffer := self._model.buffers[tensor.buffer]).offset:
                kernel = np.ndarray(np.roll(tensor.shape, -1), np.float16, weights, buffer.offset)
                buffer.data, buffer.offset = np.moveaxis(kernel, -1, 0).ravel().view(np.uint8), 0
        return self

    def _operators(self, kind: int) -> list[schema.OperatorT]:
        codes = self._model.operatorCodes
        return [
            each for each in self._graph.operators if codes[each.opcodeIndex].builtinCode == kind
        ]

    def _kernels(self) -> Iterator[tuple[schema.OperatorT, np.ndarray]]:
        """Each convolution that has a constant kernel of floats, and that kernel."""
        narrow = {widen.outputs[0]: widen.inputs[0] for widen in self._operators(_WIDEN)}
        for operator in self._operators(_CONVOLUTION):
            tensor = self._graph.tensors[narrow.get(operator.inputs[1], operator.inputs[1])]
            data = self._model.buffers[tensor.buffer].data
            if data is not None and tensor.type in _FLOATS:
                values = data.view(_FLOATS[tensor.type]).reshape(tensor.shape)
                yield operator, values.astype(np.float32)

    def _add_buffer(self, values: np.ndarray) -> int:
        self._model.buffers.append(schema.BufferT())
        self._model.buffers[-1].data = values.ravel().view(np.uint8)
        return len(self._model.buffers) - 1

    def _add_like(self, index: int, values: np.ndarray, kind: int) -> int:
        tensor = copy.copy(self._graph.tensors[index])
        tensor.type, tensor.buffer = kind, self._add_buffer(values)
        self._graph.tensors.append(tensor)
        return len(self._graph.tensors) - 1

    def _without_unused(self) -> LiteRTFile:
        def read_by(graph: schema.SubGraphT) -> set[int]:
            return {*graph.outputs, *(index for each in graph.operators for index in each.inputs)}

        read = read_by(self._graph)
        for widen in self._operators(_WIDEN):
            if widen.outputs[0] not in read:
                self._graph.operators.remove(widen)
        read = read_by(self._graph)
        for index, tensor in enumerate(self._graph.tensors):
            tensor.buffer *= index in read
        used = {tensor.buffer for graph in self._model.subgraphs for tensor in graph.tensors}
        used |= {entry.buffer for entry in self._model.metadata or ()}
        for index, buffer in enumerate(self._model.buffers):
            buffer.data = buffer.data if index in used else None
        return self
