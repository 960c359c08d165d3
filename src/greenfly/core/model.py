"""A model, and its file: one zip of a JSON description, ONNX graphs and weights. Nothing is unpickled."""

import hashlib
import io
import json
import os
import zipfile
import zlib
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from greenfly.core.ranges import ALL, Widths
from greenfly.errors import GreenflyError, validation_cause
from greenfly.io.files import write_atomically

BUNDLED_MODEL = Path(__file__).parents[1] / "assets" / "aphids.greenfly"
FORMAT_VERSION = 4
MAX_MODEL_BYTES = 2**31
INPUT = "uint8 RGB (1, height, width, 3), unscaled"

Mode = Literal["fast", "default", "thorough"]

_DESCRIPTION = "model.json"
_MEMBERS = {
    "graph": "graph.onnx",
    "weights": "weights.safetensors",
    "quality": "quality.npz",
    "encoder": "encoder.onnx",
    "verifier": "verifier.onnx",
    "lessons": "lessons.npz",
}


@dataclass(frozen=True)
class RunPlan:
    """How a model's graph is run over a photo. Lengths are in pixels of the pyramid level that the graph sees."""

    strides: tuple[int, ...]
    """Pixels between the cells of each output grid."""
    tile: int
    """The longest side that the graph is given at once."""
    margin: int
    """Context around the part of a tile whose detections it reports."""
    align: int
    """Tiles start at, and measure, multiples of this: the network's coarsest stride."""
    scale: float
    """Size of the first pyramid level against the photo. Each further level is half the last."""
    levels: int
    min_length: float
    """Levels after the first leave shorter detections to the level before."""
    max_length: float
    """Levels before the last leave longer detections to the level after."""
    merge: Literal["nms", "vote", "score vote"]
    """NMS alone, or with one of two kinds of box voting."""
    max_overlap: float
    """NMS's limit of IoU."""
    any_camera: bool = False
    """Whether the model is meant for any photo, and not for one rig. Dim photos are then brightened, and small ones
    seen in several views. See also `detect.multiscale`."""
    exact_tile: bool = False
    """Whether every tile must measure `tile`, as for attention, whose answer depends on all that it sees."""
    joins_seams: bool = False
    """Whether the network reports just the part of an object that a tile shows, and those parts are joined."""

    def __post_init__(self) -> None:
        if min(self.align, *self.strides) <= 0 or not 0 <= self.margin <= self.tile / 2 - self.align:
            raise ValueError("its tile, margin and strides do not fit together")
        if not (0 < self.scale <= 4 and self.levels >= 1):
            raise ValueError("the pyramid's scale or depth is out of range")


@dataclass(frozen=True)
class Credit:
    """One set of photos that a model learned from, or one pretrained network."""

    name: str
    photos: int
    credit: str
    terms: str


@dataclass(frozen=True)
class ModelCard:
    """What a model says about itself."""

    architecture: str
    parameters: int
    labels: tuple[str, ...]
    started_from: str = ""
    steps: int = 0
    run: str = ""
    """A fingerprint of the photos and settings, by which a repeated command knows that it is done."""
    data: tuple[Credit, ...] = ()
    scores: dict[str, dict[str, float]] = field(default_factory=dict)
    """Figures by the name of the photos that they were measured on."""
    ranges: str = ""
    """What the count ranges rest on, or why there are none."""
    known_failures: tuple[str, ...] = ()
    taught: tuple[str, ...] = ()
    """Those of `labels` that only its lessons know."""
    examples: dict[str, int] = field(default_factory=dict)
    """How many of each label its lessons hold."""


@dataclass(frozen=True)
class Calibration:
    thresholds: dict[str, float]
    """For each label, the score from which a detection is counted."""
    range_widths: Widths | None


@dataclass(frozen=True)
class Model:
    card: ModelCard
    plan: RunPlan
    thresholds: dict[str, float]
    range_widths: Widths | None
    graph: bytes
    """The detector."""
    weights: bytes
    learned_from: frozenset[str] = frozenset()
    """The digests of its training photos, so that they are never used to check or calibrate it or its heirs."""
    modes: dict[Mode, Calibration] = field(default_factory=dict)
    """For modes that have thresholds and ranges of their own."""
    quality: bytes = b""
    encoder: bytes = b""
    verifier: bytes = b""
    lessons: bytes = b""
    """What `greenfly teach` added: see `detect.lessons`."""
    path: Path | None = None

    def __post_init__(self) -> None:
        for calibration in (self.calibration("default"), *self.modes.values()):
            thresholds, widths = calibration.thresholds, calibration.range_widths
            if set(thresholds) != set(self.card.labels) or not all(0 < t <= 1 for t in thresholds.values()):
                raise ValueError("each label needs a threshold above 0 and at most 1")
            if widths is not None and (set(widths) != {*thresholds, ALL} or min(w or 0 for w in widths.values()) < 0):
                raise ValueError("each label, and all together, needs the width of its range")
        if bool(self.encoder) != bool(self.verifier or self.lessons):
            raise ValueError("a verifier or lessons need an encoder, and nothing else does")

    @property
    def network_labels(self) -> tuple[str, ...]:
        return tuple(label for label in self.card.labels if label not in self.card.taught)

    def with_lessons(self, lessons: bytes, taught: tuple[str, ...], examples: dict[str, int]) -> "Model":
        """With these in place of its own, or with none. A taught label has no range, and counts from even odds."""

        def extended(old: Calibration) -> Calibration:
            thresholds = {label: old.thresholds[label] for label in self.network_labels} | dict.fromkeys(taught, 0.5)
            widths = old.range_widths
            return Calibration(thresholds, widths and {key: widths.get(key) for key in (*thresholds, ALL)})

        return replace(
            self,
            card=replace(self.card, labels=self.network_labels + taught, taught=taught, examples=examples),
            **asdict(extended(self.calibration("default"))),
            modes={mode: extended(calibration) for mode, calibration in self.modes.items()},
            encoder=(self.encoder or bundled_part("encoder")) if lessons or self.verifier else b"",
            lessons=lessons,
        )

    def calibration(self, mode: Mode) -> Calibration:
        return self.modes.get(mode) or Calibration(self.thresholds, self.range_widths)

    @cached_property
    def id(self) -> str:
        """The start of the SHA-256 of the model's file."""
        return _digest(_pack(self))


def read_model(path: str | os.PathLike[str] | None = None) -> Model:
    """Read a model file, by default the bundled one."""
    file = BUNDLED_MODEL if path is None else Path(path)
    try:
        _check_size(file.stat().st_size)
        return unpack_model(file.read_bytes(), file)
    except OSError as error:
        raise GreenflyError(f"{file}: cannot open this model ({error.strerror}). Check the path.") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, KeyError, TypeError, ValueError) as error:
        raise damaged_model(file, error) from error


def write_model(model: Model, path: Path) -> None:
    write_atomically(path, _pack(model))


def bundled_part(part: Literal["quality", "encoder"]) -> bytes:
    """The bundled model's, which serves any model that has none."""
    with zipfile.ZipFile(BUNDLED_MODEL) as archive:
        return archive.read(_MEMBERS[part])


def damaged_model(file: Path | None, cause: object) -> GreenflyError:
    return GreenflyError(
        f"{file}: this is not a greenfly model, or it is damaged ({cause}). "
        "Copy it again, or make one with `greenfly train`."
    )


def describe_model(model: Model) -> dict[str, Any]:
    return {
        "format": FORMAT_VERSION,
        "input": INPUT,
        "card": asdict(model.card),
        "plan": asdict(model.plan),
        **asdict(model.calibration("default")),
        "modes": {mode: asdict(calibration) for mode, calibration in model.modes.items()},
        "learned_from": sorted(model.learned_from),
    }


def unpack_model(packed: bytes, file: Path) -> Model:
    from pydantic import TypeAdapter, ValidationError

    with zipfile.ZipFile(io.BytesIO(packed)) as archive:
        _check_size(sum(member.file_size for member in archive.infolist()))
        description = json.loads(archive.read(_DESCRIPTION))
        if description["format"] > FORMAT_VERSION:
            raise GreenflyError(
                f"{file}: this model has format {description['format']}, and this greenfly reads up to "
                f"{FORMAT_VERSION}. Upgrade greenfly."
            )
        members = {part: archive.read(name) for part, name in _MEMBERS.items() if name in archive.namelist()}
    if description["format"] < 3:
        description["plan"]["any_camera"] = bool(dict(description["plan"]).get("brightens_to"))
    try:
        model = TypeAdapter(Model).validate_python(description | members | {"path": file})
    except ValidationError as error:
        raise ValueError(validation_cause(error)) from error
    vars(model)["id"] = _digest(packed)  # of the bytes as they were; a changed copy works out its own
    return model


def _pack(model: Model) -> bytes:
    members = {_DESCRIPTION: json.dumps(describe_model(model), indent=1).encode()}
    members |= {
        name: getattr(model, part) for part, name in _MEMBERS.items() if getattr(model, part) or part == "weights"
    }
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in members.items():
            # A bare ZipInfo has no time stamp, so equal models give equal files.
            archive.writestr(zipfile.ZipInfo(name), content)
    return packed.getvalue()


def _check_size(size: int) -> None:
    if size > MAX_MODEL_BYTES:
        raise ValueError(f"a model holds at most {MAX_MODEL_BYTES // 2**30} GiB")


def _digest(packed: bytes) -> str:
    return hashlib.sha256(packed).hexdigest()[:12]
