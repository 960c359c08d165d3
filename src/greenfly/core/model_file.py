"""A model on disk: one zip of a JSON description, an ONNX graph and safetensors weights. Nothing is unpickled."""

import hashlib
import io
import json
import os
import zipfile
import zlib
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from greenfly.core.card import Credit, ModelCard
from greenfly.core.plan import RunPlan
from greenfly.core.ranges import ALL, Widths
from greenfly.errors import GreenflyError
from greenfly.io.files import write_atomically

BUNDLED_MODEL = Path(__file__).parents[1] / "assets" / "aphids.greenfly"
FORMAT_VERSION = 2
MAX_MODEL_BYTES = 2**31
INPUT = "uint8 RGB (1, height, width, 3), unscaled"

_DESCRIPTION, _GRAPH, _WEIGHTS = "model.json", "graph.onnx", "weights.safetensors"


@dataclass(frozen=True)
class Model:
    card: ModelCard
    plan: RunPlan
    thresholds: dict[str, float]
    """For each label, the score from which a find is counted."""
    range_widths: Widths | None
    graph: bytes
    weights: bytes
    learned_from: frozenset[str] = frozenset()
    """The digests of its training photos, so that they are never used to check or calibrate it or its heirs."""
    path: Path | None = None

    def __post_init__(self) -> None:
        if set(self.thresholds) != set(self.card.labels) or not all(0 < t <= 1 for t in self.thresholds.values()):
            raise ValueError("each label needs a threshold above 0 and at most 1")
        widths = self.range_widths
        if widths is not None and (set(widths) != {*self.card.labels, ALL} or min(w or 0 for w in widths.values()) < 0):
            raise ValueError("each label, and all together, needs the width of its range")

    @cached_property
    def id(self) -> str:
        """The start of the SHA-256 of the model's file."""
        return _digest(_pack(self))


def write_model(model: Model, path: Path) -> None:
    write_atomically(path, _pack(model))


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


def damaged_model(file: Path | None, cause: object) -> GreenflyError:
    return GreenflyError(
        f"{file}: this is not a greenfly model, or it is damaged ({cause}). "
        "Copy it again, or make one with `greenfly train`."
    )


def _check_size(size: int) -> None:
    if size > MAX_MODEL_BYTES:
        raise ValueError(f"a model holds at most {MAX_MODEL_BYTES // 2**30} GiB")


def _digest(packed: bytes) -> str:
    return hashlib.sha256(packed).hexdigest()[:12]


def describe_model(model: Model) -> dict[str, Any]:
    return {
        "format": FORMAT_VERSION,
        "input": INPUT,
        "card": asdict(model.card),
        "plan": asdict(model.plan),
        "thresholds": model.thresholds,
        "range_widths": model.range_widths,
        "learned_from": sorted(model.learned_from),
    }


def _pack(model: Model) -> bytes:
    description = json.dumps(describe_model(model), indent=1).encode()
    members = {_DESCRIPTION: description, _GRAPH: model.graph, _WEIGHTS: model.weights}
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in members.items():
            # A bare ZipInfo has no time stamp, so equal models give equal files.
            archive.writestr(zipfile.ZipInfo(name), content)
    return packed.getvalue()


def unpack_model(packed: bytes, file: Path) -> Model:
    with zipfile.ZipFile(io.BytesIO(packed)) as archive:
        _check_size(sum(member.file_size for member in archive.infolist()))
        description: dict[str, Any] = json.loads(archive.read(_DESCRIPTION))
        if description["format"] > FORMAT_VERSION:
            raise GreenflyError(
                f"{file}: this model has format {description['format']}, and this greenfly reads up to "
                f"{FORMAT_VERSION}. Upgrade greenfly."
            )
        card, plan = description["card"], description["plan"]
        card |= {
            "labels": tuple(card["labels"]),
            "data": tuple(Credit(**credit) for credit in card["data"]),
            "known_failures": tuple(card["known_failures"]),
        }
        model = Model(
            card=ModelCard(**card),
            plan=RunPlan(**plan | {"strides": tuple(plan["strides"])}),
            thresholds=dict(description["thresholds"]),
            range_widths=description["range_widths"] and dict(description["range_widths"]),
            graph=archive.read(_GRAPH),
            weights=archive.read(_WEIGHTS),
            learned_from=frozenset(description.get("learned_from", ())),
            path=file,
        )
    vars(model)["id"] = _digest(packed)  # of the bytes as they were; a changed copy works out its own
    return model
