"""What `count --fast` does to a photo that fits a tile, as one ONNX graph: pixels in; boxes, scores and labels out.

Each step restates one of `images.pyramid`, `detect.multiscale`, `detect.tiles` or `detect.nms`, with their constants.
Pictures are floats of shape (1, 3, height, width). A find is a row of x1, y1, x2, y2, score and label.
"""

import json

import numpy as np
import onnx

from greenfly.core.kinds import CLUSTER
from greenfly.core.model import Model, RunPlan
from greenfly.deploy.writing import BOOL, BYTE, FLOAT, INT, Tensor, Writer
from greenfly.detect.multiscale import BLOCK, JPEG_NOISE, NOISE_SHARE, SHARP
from greenfly.detect.nms import INSIDE, SAME_BOX, VOTE_SPREAD, WEAKEST_VOTERS
from greenfly.detect.tiles import PEAKS_BELOW
from greenfly.images.pyramid import BRIGHT_ENOUGH, MOST_GAIN, SAMPLES_A_SIDE

_TINY, _END = 1e-9, 2**31


def counting_graph(model: Model, network: bytes) -> bytes:
    """`network` is the model's small one, in 8 bits or in floats."""
    inner, write = onnx.load_from_string(network), Writer()
    plan, labels = model.plan, model.card.labels
    thresholds = [float(model.calibration("fast").thresholds[label]) for label in labels]
    cluster = float(labels.index(CLUSTER)) if CLUSTER in labels else -1.0
    pixels = write.input("pixels", BYTE, ["height", "width", 3])
    photo = pixels.to(FLOAT).then("Transpose", perm=[2, 0, 1]).then("Unsqueeze", [0])
    photo = _brightened(photo) if plan.any_camera else photo

    found = _on_all_levels(photo, inner.graph, plan, len(labels), min(*thresholds, WEAKEST_VOTERS[plan.merge]))
    found = _merged(found, plan, min(thresholds), cluster)
    found = _where(found, found.pick(4, 1) >= write("Gather", thresholds, found.pick(5, 1).to(INT)))
    found = _outermost(found, cluster) if CLUSTER in labels else found

    graph = write.graph(
        "greenfly",
        boxes=(found.part(0, 4), FLOAT, ["insects", 4]),
        scores=(found.pick(4, 1), FLOAT, ["insects"]),
        labels=(found.pick(5, 1).to(INT), INT, ["insects"]),
    )
    graph.initializer.extend(inner.graph.initializer)
    whole = onnx.helper.make_model(graph, opset_imports=inner.opset_import, ir_version=inner.ir_version)
    onnx.helper.set_model_props(whole, {"model": model.id, "labels": json.dumps(labels)})
    return bytes(whole.SerializeToString())


def _on_all_levels(photo: Tensor, network: onnx.GraphProto, plan: RunPlan, labels: int, floor: float) -> Tensor:
    """Every level is run, and those that this photo does not need give nothing: few runtimes can branch."""
    write, size = photo.writer, _size(photo)
    # A photo of one tile has detail on some level that is too small to be judged.
    skippable = max(int(np.log2(plan.tile / (16 * BLOCK))) + 1, 0) if plan.any_camera else 0
    depth = 1 if plan.joins_seams else plan.levels
    levels = [_at_scale(photo, plan.scale)]
    while len(levels) < depth + skippable + 1:
        levels.append(_halved(levels[-1]))
    first, is_skipped = write("Identity", 0.0), write("Identity", True)
    for index in range(skippable):
        is_skipped = is_skipped & _lacks_detail(levels[index + 1], levels[index + 2])
        first = first + is_skipped.to(FLOAT)

    parts, corner = [], size.pick([1, 0, 1, 0])
    for index, level in enumerate(levels[: depth + skippable]):
        scale, after_first = plan.scale / 2**index, write("Sub", float(index), first)
        is_first, longest = after_first.then("Equal", 0.0), size.reduce("Max") * scale
        is_needed = is_first | ((after_first > 0.0) & (after_first < float(depth)) & (longest > plan.max_length / 2))
        is_last = (after_first >= depth - 1.0) | (longest <= float(plan.max_length))
        found = _on_one_level(level, network, plan, labels, floor)
        lengths = _sizes(found).reduce("Max", 1)
        is_own = (is_first | (lengths >= float(plan.min_length))) & (is_last | (lengths <= float(plan.max_length)))
        corners = (found.part(0, 4) / scale).then("Relu").then("Min", corner)
        is_whole = _sizes(corners).reduce("Min", 1) * float(plan.scale) > write("Pow", 2.0, first)
        parts.append(_where(corners.then("Concat", found.part(4, 6), axis=1), is_needed & is_own & is_whole))
    # With a find that scores 0, so that there is always a best one.
    return write("Concat", *parts, np.zeros((1, 6)), axis=0)


def _on_one_level(level: Tensor, network: onnx.GraphProto, plan: RunPlan, labels: int, floor: float) -> Tensor:
    write, size = level.writer, _size(level)
    padded = ((size / float(plan.align)).then("Ceil") * float(plan.align)).then(
        "Max", 1.0 * plan.exact_tile * plan.tile
    )
    tile = level.then("Pad", write("Concat", [0] * 6, (padded - size).to(INT), axis=0))
    outputs, parts = write.inline(network, tile.to(BYTE).then("Transpose", perm=[0, 2, 3, 1])), []
    for scores, details, stride in zip(outputs[::2], outputs[1::2], plan.strides, strict=True):
        heat = scores.then("Squeeze", [0, 1])
        counts = heat >= floor
        if floor < PEAKS_BELOW:
            around = scores.then("MaxPool", kernel_shape=[3, 3], pads=[1] * 4).then("Squeeze", [0, 1])
            counts = counts & (heat >= around.then("Min", PEAKS_BELOW))
        cells = counts.then("NonZero").then("Transpose")
        middles = (cells.to(FLOAT) + 0.5) * float(stride)
        blocks = details.then("Shape").part(1, 3)
        split = heat.then("Shape") / blocks
        described = details.then("Reshape", write("Concat", blocks, split, [4 + labels], axis=0))
        described = described.then("GatherND", write("Concat", cells / split, cells.then("Mod", split), axis=1))
        corners = described.part(0, 4) + middles.pick([1, 0, 1, 0], 1)
        label = described.part(4, 4 + labels).then("ArgMax", axis=1).to(FLOAT)
        found = write("Concat", corners, heat.then("GatherND", cells).then("Unsqueeze", [1]), label, axis=1)
        parts.append(_where(found, (middles - size).reduce("Max", 1) < float(stride)))
    return write("Concat", *parts, axis=0)


def _merged(found: Tensor, plan: RunPlan, floor: float, cluster: float) -> Tensor:
    """Greedy suppression and box voting, one insect a turn. ONNX's own NMS knows neither nesting nor votes."""
    write = Writer(numbers=found.writer.numbers)
    write.input("turn", INT, [])
    write.input("goes_on", BOOL, [])
    undecided, others = write.input("undecided", FLOAT, ["finds"]), Tensor(write, found.name)
    # Of equals, the one nearest the top, and then the left.
    tops = write("Where", undecided >= undecided.reduce("Max"), others.pick(1, 1), np.inf)
    index = write("Where", tops <= tops.reduce("Min"), others.pick(0, 1), np.inf).then("ArgMin", keepdims=0)
    best, scores = others.pick(index), others.pick(4, 1)
    shared = _intersection(others, best)
    overlap = shared / (_area(others) + _area(best) - shared + _TINY)
    is_same = overlap > float(plan.max_overlap)
    if plan.levels > 1:
        is_nested = shared > _area(others).then("Min", _area(best)) * INSIDE
        is_same = is_same | (
            is_nested & others.pick(5, 1).then("Equal", best.pick(5)) & ~best.pick(5).then("Equal", cluster)
        )
    rest = write("Where", is_same, 0.0, undecided).then("ScatterElements", index.then("Unsqueeze", [0]), [0.0])
    if plan.merge != "nms":
        weakest, miss = WEAKEST_VOTERS[plan.merge], overlap - 1.0
        say = (overlap > SAME_BOX).to(FLOAT) if plan.merge == "vote" else (miss * miss / -VOTE_SPREAD).then("Exp")
        weights = say * scores * (scores >= weakest).to(FLOAT)
        shift = weights @ (others - best) / weights.then("ReduceSum", keepdims=0).then("Max", weakest)
        best = best + shift * [1.0, 1, 1, 1, 0, 0]
    more = rest.reduce("Max") >= floor
    body = write.graph("merge", more=(more, BOOL, []), rest=(rest, FLOAT, ["finds"]), best=(best, FLOAT, [6]))
    turns = found.then("Shape").pick(0)
    loop = turns.then("Loop", True, found.pick(4, 1), body=body)
    found.writer.nodes[-1].output.insert(0, "left_over")
    return loop


def _outermost(found: Tensor, cluster: float) -> Tensor:
    """Without the clusters that lie within a larger one."""
    parts, is_cluster = found.then("Unsqueeze", [1]), found.pick(5, 1).then("Equal", cluster)
    within = (_intersection(parts, found) > _area(parts) * INSIDE) & (_area(parts) < _area(found)) & is_cluster
    return _where(found, ~(is_cluster & (within.to(FLOAT).then("ReduceSum", [1], keepdims=0) > 0.0)))


def _where(found: Tensor, is_kept: Tensor) -> Tensor:
    return found.pick(is_kept.then("NonZero").pick(0))


def _sizes(found: Tensor) -> Tensor:
    return found.part(2, 4) - found.part(0, 2)


def _area(found: Tensor) -> Tensor:
    return _sizes(found).pick(0, -1) * _sizes(found).pick(1, -1)


def _intersection(some: Tensor, others: Tensor) -> Tensor:
    sides = (some.part(2, 4).then("Min", others.part(2, 4)) - some.part(0, 2).then("Max", others.part(0, 2))).then(
        "Relu"
    )
    return sides.pick(0, -1) * sides.pick(1, -1)


def _size(picture: Tensor) -> Tensor:
    """Height and width."""
    return picture.then("Shape").part(2, 4).to(FLOAT)


def _brightened(photo: Tensor) -> Tensor:
    write = photo.writer
    step = (_size(photo).reduce("Max") / float(SAMPLES_A_SIDE)).then("Round").then("Max", 1.0).to(INT) * [1, 1]
    samples = photo.then("Slice", [0, 0], _size(photo).to(INT), [2, 3], step).reduce("Max", 1).then("Reshape", [-1])
    count = samples.then("Shape")
    brightest = samples.then("TopK", count)
    write.nodes[-1].output.append("brightest_places")
    rank = (count.to(FLOAT) - 1.0) * 0.02
    above, below = (brightest.pick(rank.then(way).to(INT)) for way in ("Floor", "Ceil"))
    bright = above + (below - above) * (rank - rank.then("Floor"))
    gain = write("Div", float(BRIGHT_ENOUGH), bright.then("Max", 1.0)).then("Clip", 1.0, float(MOST_GAIN))
    return (photo * gain).then("Round").then("Min", 255.0)


def _at_scale(photo: Tensor, scale: float) -> Tensor:
    if scale <= 0.5:
        return _halved(_at_scale(photo, 2 * scale))
    if scale < 1:
        size = (_size(photo) * scale).then("Round")
        edges = (photo.writer("Range", 0.0, size.pick(axis) + 1.0, 1.0) / scale for axis in (0, 1))
        return _part_means(photo, *edges).then("Round")
    if scale > 1:
        enlarged = photo.then("Resize", Tensor(photo.writer, ""), [1.0, 1.0, scale, scale], mode="cubic")
        return enlarged.then("Round").then("Clip", 0.0, 255.0)
    return photo


def _halved(picture: Tensor) -> Tensor:
    lacking = (_size(picture) < 2.0).to(INT)
    picture = picture.then("Pad", picture.writer("Concat", [0] * 6, lacking, axis=0), mode="edge")
    return (picture.then("AveragePool", kernel_shape=[2, 2], strides=[2, 2]) + 0.5).then("Floor")


def _lacks_detail(fine: Tensor, coarse: Tensor) -> Tensor:
    write, blocks = fine.writer, (_size(coarse) / float(BLOCK)).then("Floor")
    rows, columns = (blocks.then("Max", 1.0).pick(axis) for axis in (0, 1))
    needed = _curvature(coarse, _even_edges(coarse, 0, write("Identity", 1.0)))
    needed = _part_means(needed, _even_edges(coarse, 0, rows), _even_edges(coarse, 1, columns))
    # Strips of whole rows, the longer ones first, as NumPy splits.
    height, numbers = _size(fine).pick(0), write("Range", 0.0, rows + 1.0, 1.0)
    shortest = (height / rows).then("Floor")
    strips = numbers * shortest + numbers.then("Min", height - shortest * rows)
    has, mean = _part_means(_curvature(fine, strips), strips, _even_edges(fine, 1, columns)), needed.reduce("Mean")
    excess = has - (needed + mean * NOISE_SHARE + float(JPEG_NOISE)) * SHARP
    return (blocks.reduce("Min") >= 4.0) & (mean >= float(JPEG_NOISE)) & (excess.reduce("Max") < 0.0)


def _curvature(picture: Tensor, strips: Tensor) -> Tensor:
    """The squared Laplacian of the green channel, which is mirrored at the edges of each strip of rows."""
    write, green = picture.writer, picture.part(1, 2, axis=1)
    laplacian = green * -4.0
    for axis, edges in enumerate([strips, _even_edges(green, 1, write("Identity", 1.0))]):
        length = _size(green).pick(axis)
        places = write("Range", 0.0, length, 1.0)
        for step in (-1.0, 1.0):
            crosses = (places + max(step, 0.0)).then("Equal", edges.then("Unsqueeze", [1])).to(FLOAT).reduce("Max", 0)
            neighbours = (places + step - crosses * (2 * step)).then("Clip", 0.0, length - 1.0)
            laplacian = laplacian + green.pick(neighbours.to(INT), 2 + axis)
    return laplacian * laplacian


def _even_edges(picture: Tensor, axis: int, parts: Tensor) -> Tensor:
    return picture.writer("Range", 0.0, parts + 1.0, 1.0) * _size(picture).pick(axis) / parts


def _part_means(picture: Tensor, *row_and_column_edges: Tensor) -> Tensor:
    """The edges need not be whole numbers of pixels."""
    weights = []
    for axis, edges in enumerate(row_and_column_edges):
        pixels = picture.writer("Range", 0.0, _size(picture).pick(axis), 1.0)
        before = (edges.then("Unsqueeze", [1]) - pixels).then("Clip", 0.0, 1.0)
        shares = before.part(1, _END, axis=0) - before.part(0, -1, axis=0)
        weights.append(shares / shares.then("ReduceSum", [1]))
    return weights[0] @ picture @ weights[1].then("Transpose")
