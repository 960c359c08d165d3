"""What counting one photo gives."""

from dataclasses import dataclass, fields
from typing import Any, Literal

from greenfly.core.boxes import Boxes
from greenfly.core.clusters import Clusters, Level
from greenfly.core.kinds import aphid_key, aphids_if_sought
from greenfly.core.ranges import Ranges

Quality = Literal["ok", "too dark", "overexposed", "blurred", "too far", "too small", "unsure", "no plant"]
RETAKE: dict[Quality, str] = {
    "too dark": "Take it again in more light.",
    "overexposed": "Shade the leaf or turn the flash off, and take it again.",
    "blurred": "Hold still, tap the leaf to focus, and take it again.",
    "too far": "Go closer, until an aphid is 15 pixels long or more.",
    "too small": "Use the photo at its full size.",
    "unsure": "Count this one by eye, or take it again closer, square on and in even light.",
    "no plant": "Fill the frame with the leaf, board, pan or dish.",
}
"""What to do about each quality but "ok"."""


@dataclass(frozen=True)
class Position:
    """WGS 84 degrees; south and west are negative."""

    lat: float
    lon: float


@dataclass(frozen=True, eq=False)
class Result:
    """One photo's record. `photo` is None for a picture that came from memory."""

    photo: str | None
    width: int
    height: int
    taken: str | None
    position: Position | None
    model: str
    quality: Quality
    """Anything but "ok" makes the counts missing data, never a zero."""
    counts: dict[str, int]
    """By label. Each insect is under one."""
    range: Ranges | None
    """For each label, for "all", and for "aphids" if there are kinds: where the true count lies nine times in ten."""
    counted: Boxes
    detections: Boxes
    """The finds that are listed: those counted, unless a minimum score was given."""
    clusters: Clusters | None = None
    """None, like `cover` and `level`, from a model that finds neither aphids nor clusters."""
    cover: float | None = None
    """The share of the photo under the clusters' boxes."""
    level: Level | None = None
    """Also None unless the quality is "ok"."""

    @property
    def aphids(self) -> int | None:
        """Live aphids of all kinds. None from a model that finds none."""
        return aphids_if_sought(self.counts)

    @property
    def aphids_range(self) -> tuple[int, int] | None:
        return (self.range or {}).get(aphid_key(self.counts) or "")

    @classmethod
    def from_record(cls, record: dict[str, Any], counted: Boxes) -> "Result":
        listed = Boxes.of(*([found[key] for found in record["detections"]] for key in ("box", "label", "score")))
        parts: dict[str, Any] = {
            "position": record["position"] and Position(**record["position"]),
            "range": record["range"] and {key: ends and tuple(ends) for key, ends in record["range"].items()},
            "clusters": None if record["clusters"] is None else Clusters.from_records(record["clusters"]),
            "detections": listed,
            "counted": counted,
        }
        return cls(**{field.name: record[field.name] for field in fields(cls) if field.name in record} | parts)

    def to_record(self) -> dict[str, Any]:
        """The JSON record that `greenfly count --json` prints."""
        found = self.detections
        columns = found.corners.round(2).tolist(), found.labels.tolist(), found.scores.round(4).tolist()
        return {
            "photo": self.photo,
            "width": self.width,
            "height": self.height,
            "taken": self.taken,
            "position": self.position and {"lat": self.position.lat, "lon": self.position.lon},
            "model": self.model,
            "quality": self.quality,
            "level": self.level,
            "aphids": self.aphids,
            "aphids_range": self.aphids_range and list(self.aphids_range),
            "counts": self.counts,
            "range": self.range and {key: ends and list(ends) for key, ends in self.range.items()},
            "detections": [
                {"box": box, "label": label, "score": score} for box, label, score in zip(*columns, strict=True)
            ],
            "clusters": None if self.clusters is None else self.clusters.to_records(),
            "cover": self.cover,
        }
