"""Training the verifier. The encoder is frozen, so each window's features are worked out once and kept on disk."""

import pickle
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import nncf
import numpy as np
import timm
import torch
from nncf.quantization.advanced_parameters import AdvancedSmoothQuantParameters
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from greenfly.core.boxes import Boxes, Pixels
from greenfly.core.geometry import iou
from greenfly.core.model import Model, RunPlan
from greenfly.core.sample import IGNORED
from greenfly.core.stream import stream
from greenfly.data.crops import CropSampler, Source
from greenfly.detect.multiscale import detect
from greenfly.detect.runtime import Device
from greenfly.detect.tiles import Network
from greenfly.detect.verifier import WINDOW, windows_around
from greenfly.images.pyramid import Pyramid
from greenfly.nn.verifier import FEATURES, PATCH, Encoder, VerifierHead
from greenfly.train.export import onnx_graph, quantised

_CROP = 208
_MOST_BOXES = 20
_WEAKEST_PROPOSAL = 0.04  # Lower than in counting: a stranger's photo tempts the small network more than these do.
_TOKEN_STEP = 1 / 20  # Features are kept in 8 bits.
_BATCH = 64


class Windows(NamedTuple):
    """Each has up to `_MOST_BOXES` boxes. The rest of its places weigh 0."""

    tokens: np.ndarray
    boxes: np.ndarray
    is_insect: np.ndarray
    """From 0 to 1, by the IoU with a true box."""
    labels: np.ndarray
    """-1 for background, and -2 for what is known only to be no aphid."""
    weights: np.ndarray
    sources: np.ndarray


def quantised_encoder(examples: Sequence[Pixels]) -> bytes:
    timm.layers.set_fused_attn(False)  # which exports as a plainer graph
    graph = onnx_graph(Encoder(WINDOW), {"pixels": torch.tensor(examples[0][None])}, ["tokens"])
    # At NNCF's defaults the features keep a cosine of 0.90 to those in floats, and with these 0.98.
    in_floats = nncf.IgnoredScope(patterns=[".*/attn/MatMul.*", ".*patch_embed.*"])
    advanced = {"disable_bias_correction": True, "smooth_quant_alphas": AdvancedSmoothQuantParameters(matmul=0.6)}
    graph = quantised(graph, examples, advanced, model_type=nncf.ModelType.TRANSFORMER, ignored_scope=in_floats)
    return graph.SerializeToString()


def encode_windows(
    model: Model, encoder: bytes, sources: dict[str, Source], number: int, saved: Path, seed: int
) -> None:
    """Windows around what tempts the model's small network, which mines hard negatives, and around true boxes."""
    device, plan = Device(), replace(model.plan, any_camera=False, levels=2)
    network = Network(device.load_for_tiles(model.graph), plan.strides, model.card.labels)
    encode, rng = device.load(encoder), np.random.default_rng(seed)
    tokens = np.lib.format.open_memmap(saved, "w+", np.int8, (number, 1 + (WINDOW // PATCH) ** 2, FEATURES))

    def encode_one(sampler: CropSampler, index: int) -> list[np.ndarray]:
        pixels, *row = next(_windows(sampler, network, plan, rng))
        tokens[index] = np.rint(encode(pixels)[0][0] / _TOKEN_STEP).clip(-127, 127)
        return row

    total, rows = sum(source.share for source in sources.values()), []
    for name, source in sources.items():
        sampler = CropSampler([replace(source, halved=0, spliced=0)], plan, 3e9, seed)
        wanted = range(len(rows), len(rows) + int(number * source.share / total))
        rows += [(*row, name) for row in stream(partial(encode_one, sampler), wanted)]
    tokens.flush()
    saved.with_suffix(".pickle").write_bytes(pickle.dumps([np.array(column) for column in zip(*rows, strict=True)]))


def are_encoded(saved: Path) -> bool:
    return saved.with_suffix(".pickle").exists()


def read_windows(saved: Path) -> Windows:
    columns = pickle.loads(saved.with_suffix(".pickle").read_bytes())
    return Windows(np.load(saved, mmap_mode="r")[: len(columns[0])], *columns)


def _windows(sampler: CropSampler, network: Network, plan: RunPlan, rng: np.random.Generator) -> Iterator[tuple]:
    while True:
        (crop,) = sampler.batch(1, _CROP)
        photo = Pyramid(crop.pixels)
        found = detect(photo, network, plan, _WEAKEST_PROPOSAL)
        true, ignored = (
            crop.boxes[(crop.boxes.labels != IGNORED) & ~crop.faint],
            crop.boxes[(crop.boxes.labels == IGNORED) | crop.faint],
        )
        missed = true[iou(true.corners[:, None], found.corners[None]).max(axis=1, initial=0) < 0.5]
        jitter = rng.normal(0, 0.06, (len(missed), 4)) * np.tile(missed.sizes, 2)
        found = Boxes.join([found, Boxes.of(missed.corners + jitter, missed.labels, 0.15)])
        found = found[(np.abs(found.centres - _CROP / 2) < _CROP / 2 - 4).all(axis=1) & (found.lengths < 110)]
        if not len(found) or rng.random() > 4 * found.scores.max():
            continue
        # The seed is the box that the small network is most wrong about, as a rule, and near the crop's middle.
        overlap = iou(found.corners[:, None], np.vstack([true.corners, [0, 0, 0, 0]])[None])
        is_insect = ((overlap.max(axis=1) - 0.25) / 0.25).clip(0, 1)
        central = np.exp(-np.square(found.centres - _CROP / 2).sum(axis=1) / 150**2)
        urge = (np.abs(is_insect - found.scores) + 0.15 * found.scores) * central * rng.uniform(0.6, 1.4, len(found))
        window = next(windows_around(replace(found, scores=urge), _CROP, _CROP))
        window = window._replace(zoom=window.zoom * np.exp(rng.uniform(-0.2, 0.2)))
        own = window.members[
            (np.abs(found.centres[window.members] - window.centre) * window.zoom < WINDOW / 2 - 4).all(axis=1)
        ]
        own = own[:_MOST_BOXES]
        unknown = iou(found.corners[own, None], ignored.corners[None]).max(axis=1, initial=0) > 0.2
        weights = np.minimum(0.2 + 4 * found.scores[own], 1) * ~(unknown & (is_insect[own] < 1))
        indices = np.array([*map(network.labels.index, true.labels.tolist()), -1])[overlap[own].argmax(axis=1)]
        labels = np.where(is_insect[own] > 0, indices, -2 if "insect" in crop.unsought else -1)
        weights = weights * np.where((labels < 0) & ("aphid" in crop.unsought), 0.3, 1)
        if weights.any():
            row = (
                window.inside(found.corners[own]),
                is_insect[own],
                labels,
                weights / np.sqrt(max(weights.sum() / 3, 1)),
            )
            yield (
                window.cut(photo),
                *(np.pad(part, [(0, _MOST_BOXES - len(own))] + [(0, 0)] * (part.ndim - 1)) for part in row),
            )


def trained_verifier(parts: Sequence[Windows], labels: int, epochs: float, seed: int) -> bytes:
    torch.manual_seed(seed)
    head, rng = VerifierHead(labels, WINDOW).train(), np.random.default_rng(seed)
    places = np.array([(number, index) for number, part in enumerate(parts) for index in range(len(part.boxes))])
    steps = int(epochs * len(places) / _BATCH)
    optimiser = torch.optim.AdamW(head.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1.5e-3, total_steps=steps, pct_start=0.1)
    order = np.concatenate([rng.permutation(places) for _ in range(int(epochs) + 1)])
    for step in range(steps):
        chosen = order[step * _BATCH : (step + 1) * _BATCH]
        tokens, boxes, is_insect, kinds, weights = (
            torch.from_numpy(np.stack([parts[number][column][index] for number, index in chosen]))
            for column in range(5)
        )
        # Whole features are dropped, which costs less than dropout on each token.
        kept = (torch.rand(_BATCH, 1, FEATURES) > 0.1) * (_TOKEN_STEP / 0.9)
        logits = head(tokens.float().mul_(kept), boxes)
        loss = (_losses(logits, is_insect.float(), kinds) * weights).sum() / _BATCH
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    examples = {"tokens": tokens[:1].float(), "boxes": boxes[:1]}
    return onnx_graph(head, examples, ["logits"], {"boxes": {1: "boxes"}}).SerializeToString()


def _losses(logits: torch.Tensor, is_insect: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    presence = binary_cross_entropy_with_logits(logits[..., 0], is_insect, reduction="none")
    naming = cross_entropy(logits[..., 1:].transpose(1, 2), labels.clamp(min=0), reduction="none") * is_insect
    # Where only aphids were marked, an unmarked box may be another insect. It is no aphid.
    no_aphid = -torch.log1p(-0.999 * logits[..., 0].sigmoid() * logits[..., 1:].softmax(2)[..., 0])
    return torch.where(labels == -2, 0.4 * presence + 0.6 * no_aphid, presence + 0.7 * naming)
