"""Writing ONNX nodes as expressions. Floats become float32, and whole numbers int64."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

FLOAT, INT, BOOL, BYTE = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL, TensorProto.UINT8


@dataclass
class Writer:
    nodes: list[NodeProto] = field(default_factory=list)
    inputs: list[ValueInfoProto] = field(default_factory=list)
    numbers: Iterator[int] = field(default_factory=itertools.count)
    """Shared with the writers of inner graphs, whose names must differ from these."""

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> "Tensor":
        names = [self._tensor(each).name for each in inputs]
        output = f"{operator}.{next(self.numbers)}"
        self.nodes.append(helper.make_node(operator, names, [output], output, **attributes))
        return Tensor(self, output)

    def input(self, name: str, kind: int, shape: Sequence[int | str]) -> "Tensor":
        self.inputs.append(helper.make_tensor_value_info(name, kind, shape))
        return Tensor(self, name)

    def inline(self, graph: GraphProto, given: "Tensor") -> list["Tensor"]:
        """The outputs of a copy of the graph's nodes. Copies share its weights."""
        prefix = f"{next(self.numbers)}/"
        names = {name: prefix + name for node in graph.node for name in node.output if name}
        names[graph.input[0].name] = given.name
        for node in graph.node:
            inputs, outputs = ([names.get(name, name) for name in side] for side in (node.input, node.output))
            self.nodes.append(helper.make_node(node.op_type, inputs, outputs, outputs[0]))
            self.nodes[-1].attribute.extend(node.attribute)
        return [Tensor(self, names[output.name]) for output in graph.output]

    def graph(self, name: str, **outputs: tuple["Tensor", int, Sequence[int | str]]) -> GraphProto:
        """Each output with its type and shape."""
        self.nodes += [helper.make_node("Identity", [each.name], [key], key) for key, (each, *_) in outputs.items()]
        described = [helper.make_tensor_value_info(key, kind, shape) for key, (_, kind, shape) in outputs.items()]
        return helper.make_graph(self.nodes, name, self.inputs, described)

    def _tensor(self, value: Any) -> "Tensor":
        if isinstance(value, Tensor):
            return value
        array = np.asarray(value)
        return self("Constant", value=numpy_helper.from_array(array.astype("f4") if array.dtype == float else array))


def _operator(name: str) -> Callable[..., "Tensor"]:
    return lambda first, *others: first.writer(name, first, *others)


@dataclass(frozen=True, eq=False)
class Tensor:
    writer: Writer
    name: str

    def then(self, operator: str, *others: Any, **attributes: Any) -> "Tensor":
        return self.writer(operator, self, *others, **attributes)

    def part(self, start: int, stop: int, axis: int = -1) -> "Tensor":
        return self.then("Slice", [start], [stop], [axis])

    def pick(self, index: Any, axis: int = 0) -> "Tensor":
        return self.then("Gather", index, axis=axis)

    def to(self, kind: int) -> "Tensor":
        return self.then("Cast", to=kind)

    def reduce(self, how: str, axis: int | None = None) -> "Tensor":
        return self.then(f"Reduce{how}", keepdims=0, axes=None if axis is None else [axis])

    __add__, __sub__ = _operator("Add"), _operator("Sub")
    __mul__, __truediv__ = _operator("Mul"), _operator("Div")
    __and__, __or__ = _operator("And"), _operator("Or")
    __lt__, __gt__ = _operator("Less"), _operator("Greater")
    __le__, __ge__ = _operator("LessOrEqual"), _operator("GreaterOrEqual")
    __invert__, __matmul__ = _operator("Not"), _operator("MatMul")
