"""From a trained detector to a graph for counting."""

import contextlib
import copy
import io
import warnings
from collections.abc import Sequence

import nncf
import onnx
import torch
from nncf.quantization.advanced_parameters import AdvancedQuantizationParameters, OverflowFix

from greenfly.core.boxes import Pixels
from greenfly.nn.detector import Detector

_INPUT = "pixels"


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


def quantised_graph(detector: Detector, examples: Sequence[Pixels]) -> bytes:
    """The graph in 8-bit integers, with ranges measured on `examples`."""
    nncf.disable_logging()
    # With full 8-bit weights, sums can saturate on processors that lack VNNI.
    settings = AdvancedQuantizationParameters(overflow_fix=OverflowFix.ENABLE)
    with contextlib.redirect_stdout(io.StringIO()):
        graph = nncf.quantize(
            float_graph(detector),
            nncf.Dataset([{_INPUT: example[None]} for example in examples]),
            subset_size=len(examples),
            preset=nncf.QuantizationPreset.MIXED,
            advanced_parameters=settings,
        )
    return bytes(graph.SerializeToString())
