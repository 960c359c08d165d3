"""From a trained detector to a graph for counting."""

import contextlib
import copy
import io
import warnings
from collections.abc import Sequence

import nncf
import numpy as np
import onnx
import torch
from nncf.quantization.advanced_parameters import AdvancedQuantizationParameters, OverflowFix

from greenfly.core.boxes import Pixels
from greenfly.nn.detector import Detector

_INPUT = "pixels"
_PIXEL_STEP = 1.001  # At exactly 1, OpenVINO drops the quantiser and runs the first layer in floats, a third slower.


def float_graph(detector: Detector) -> onnx.ModelProto:
    """An ONNX graph that takes a tile of any aligned size."""
    names = [f"{kind}_{index}" for index in range(len(detector.head.plan.strides)) for kind in ("scores", "details")]
    example = torch.zeros(1, 128, 128, 3, dtype=torch.uint8)
    graph = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        # The tracing exporter takes under a second, where the newer one takes ten.
        torch.onnx.export(
            copy.deepcopy(detector).cpu().eval(),
            (example,),
            graph,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=17,
            input_names=[_INPUT],
            output_names=names,
            dynamic_axes={_INPUT: {1: "height", 2: "width"}},
        )
    return onnx.load_from_string(graph.getvalue())


def counting_graph(detector: Detector, examples: Sequence[Pixels]) -> bytes:
    """Ours in 8-bit integers, with ranges measured on `examples`. The papers' networks lose too much that way."""
    if not detector.is_small:
        return bytes(float_graph(detector).SerializeToString())
    nncf.disable_logging()
    # With full 8-bit weights, sums can saturate on processors that lack VNNI.
    settings = AdvancedQuantizationParameters(overflow_fix=OverflowFix.ENABLE)
    with contextlib.redirect_stdout(io.StringIO()):
        graph = nncf.quantize(
            float_graph(detector),
            nncf.Dataset([{_INPUT: _with_a_highlight(example)[None]} for example in examples]),
            subset_size=len(examples),
            preset=nncf.QuantizationPreset.MIXED,
            fast_bias_correction=False,
            advanced_parameters=settings,
        )
    _set_pixel_step(graph)
    return bytes(graph.SerializeToString())


def _with_a_highlight(example: Pixels) -> Pixels:
    """A range reaches to the mean of the examples' peaks. The input's would clip all that is bright, as aphids are."""
    marked = example.copy()
    marked[0, 0, 0] = 255
    return marked


def _set_pixel_step(graph: onnx.ModelProto) -> None:
    picture = next(node for node in graph.graph.node if node.op_type == "Cast").output[0]
    names = [
        node.input[1] for node in graph.graph.node if node.op_type == "QuantizeLinear" and node.input[0] == picture
    ]
    for step in graph.graph.initializer:
        if step.name in names:
            step.CopyFrom(onnx.numpy_helper.from_array(np.array(_PIXEL_STEP, np.float32), step.name))
