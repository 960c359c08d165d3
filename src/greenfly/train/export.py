"""Between a detector and its model file: loading weights, and exporting them with their card."""

import contextlib
import copy
import io
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import nncf
import numpy as np
import onnx
import safetensors.torch
import torch
from nncf.quantization.advanced_parameters import AdvancedQuantizationParameters, OverflowFix
from safetensors import SafetensorError

from greenfly.core.boxes import Pixels
from greenfly.core.model import Model, ModelCard, bundled_part, damaged_model
from greenfly.nn.architectures import architecture_named, build_detector
from greenfly.nn.detector import Detector
from greenfly.train.config import TrainingJob

_INPUT = "pixels"
_UNSET = 0.55
_PIXEL_STEP = 1.001  # At exactly 1, OpenVINO drops the quantiser and runs the first layer in floats, a third slower.


def starting_detector(job: TrainingJob) -> Detector:
    """The job's starting model under the job's labels, which keep what it knew of any of the same name."""
    torch.manual_seed(job.seed)
    if job.start is None:
        detector = build_detector(job.architecture, len(job.labels), pretrained=True)
    else:
        known = job.start.network_labels
        detector = detector_of(job.start)
        detector.head.relabel([known.index(label) if label in known else None for label in job.labels])
    plan = detector.head.plan_for(job.recipe.late_crop)
    detector.head.plan = replace(plan, scale=job.scale, any_camera=job.any_camera)
    return detector


def detector_of(model: Model) -> Detector:
    detector = build_detector(model.card.architecture, len(model.network_labels), pretrained=False)
    try:
        detector.load_state_dict(safetensors.torch.load(model.weights))
    except (SafetensorError, RuntimeError) as error:
        raise damaged_model(model.path, f"its weights do not fit {model.card.architecture}") from error
    return detector


def exported(job: TrainingJob, detector: Detector, examples: Sequence[Pixels], steps: int) -> Model:
    """The small network alone, with no calibration yet."""
    start, origin = job.start, architecture_named(job.architecture).starts_from
    card = ModelCard(
        architecture=job.architecture,
        parameters=detector.size,
        labels=job.labels,
        started_from=f"model {start.id}, itself from {start.card.started_from}" if start else origin,
        steps=steps,
        run=job.fingerprint,
        # What the starting model learned from lives on in this one, and so do its terms.
        data=tuple({credit.name: credit for credit in (*(start.card.data if start else ()), *job.credits)}.values()),
        known_failures=job.known_failures,
    )
    graph = counting_graph(detector, examples)
    unset = dict.fromkeys(job.labels, _UNSET)
    model = Model(card, detector.head.plan, unset, None, graph, _float_weights(detector), job.learned_from)
    return replace(model, quality=start.quality if start and start.quality else bundled_part("quality"))


def within_stages_of(start: Model, model: Model) -> Model | None:
    """A new small network with what surrounded the start's, if anything did: the verifier, and `any_camera`."""
    if not (start.verifier or start.plan.any_camera):
        return None
    # The verifier's own windows follow the thresholds, so these must be near what calibration will find.
    thresholds = {label: start.thresholds.get(label, _UNSET) for label in model.card.labels}
    model = replace(model, plan=replace(model.plan, any_camera=start.plan.any_camera), thresholds=thresholds)
    if not start.verifier:
        return model
    verifier = start.verifier
    if model.card.labels != start.network_labels:
        verifier = _without_labels(verifier, len(start.network_labels), len(model.card.labels))
    return replace(model, encoder=start.encoder, verifier=verifier)


def _without_labels(verifier: bytes, before: int, after: int) -> bytes:
    """A verifier that only says what is an insect. It would give a new label's insects one of its own labels."""
    head = onnx.load_from_string(verifier)
    output, matrix = head.graph.output[0], np.zeros((1 + before, 1 + after), np.float32)
    matrix[0, 0] = 1
    names = [output.name, f"{output.name}_matrix"]
    head.graph.initializer.append(onnx.numpy_helper.from_array(matrix, names[1]))
    output.CopyFrom(onnx.helper.make_tensor_value_info(f"{output.name}_", onnx.TensorProto.FLOAT, [None] * 3))
    head.graph.node.append(onnx.helper.make_node("MatMul", names, [output.name]))
    return bytes(head.SerializeToString())


def counting_graph(detector: Detector, examples: Sequence[Pixels]) -> bytes:
    """Ours in 8-bit integers, with ranges measured on `examples`. The papers' networks lose too much that way."""
    if not detector.is_small:
        return bytes(float_graph(detector).SerializeToString())
    marked = list(map(_with_a_highlight, examples))
    graph = quantised(float_graph(detector), marked, preset=nncf.QuantizationPreset.MIXED, fast_bias_correction=False)
    _set_pixel_step(graph)
    return bytes(graph.SerializeToString())


def float_graph(detector: Detector) -> onnx.ModelProto:
    """An ONNX graph that takes a tile of any aligned size."""
    names = [f"{kind}_{index}" for index in range(len(detector.head.plan.strides)) for kind in ("scores", "details")]
    example = torch.zeros(1, 128, 128, 3, dtype=torch.uint8)
    return onnx_graph(detector, {_INPUT: example}, names, {_INPUT: {1: "height", 2: "width"}})


def onnx_graph(
    network: torch.nn.Module,
    examples: dict[str, torch.Tensor],
    outputs: Sequence[str],
    dynamic_axes: dict[str, dict[int, str]] | None = None,
) -> onnx.ModelProto:
    graph = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        # The tracing exporter takes under a second, where the newer one takes ten.
        torch.onnx.export(
            copy.deepcopy(network).cpu().eval(),
            tuple(examples.values()),
            graph,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=17,
            input_names=list(examples),
            output_names=outputs,
            dynamic_axes=dynamic_axes,
        )
    return onnx.load_from_string(graph.getvalue())


def quantised(
    graph: onnx.ModelProto, examples: Sequence[Pixels], advanced: dict[str, Any] | None = None, **settings: Any
) -> onnx.ModelProto:
    nncf.disable_logging()
    # With full 8-bit weights, sums can saturate on processors that lack VNNI.
    settings["advanced_parameters"] = AdvancedQuantizationParameters(overflow_fix=OverflowFix.ENABLE, **advanced or {})
    data = nncf.Dataset([{_INPUT: example[None]} for example in examples])
    with contextlib.redirect_stdout(io.StringIO()):
        in_8_bits: onnx.ModelProto = nncf.quantize(graph, data, subset_size=len(examples), **settings)
    return in_8_bits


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


def _float_weights(detector: Detector) -> bytes:
    return safetensors.torch.save({name: value.cpu().contiguous() for name, value in detector.state_dict().items()})
