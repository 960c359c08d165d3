"""What requests may hold, with every limit."""

from datetime import date
from typing import Annotated, Any, Literal

from fastapi import Depends, Path, Request, UploadFile
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from greenfly.batch.scale import PX_PER_MM
from greenfly.core.kinds import BACKGROUND
from greenfly.core.ranges import ALL
from greenfly.errors import GreenflyError
from greenfly.io.text import tidy_name
from greenfly.monitor.records import Action, Kind
from greenfly.monitor.trend import BOARD_CM
from greenfly.web.service import Service
from greenfly.web.store.places import UNNAMED_PLACE

MOST_BOXES = 100_000
MOST_CORNERS = 2_000
MOST_LABELS = 40
MOST_RECORDS = 20_000


def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


def _label(name: str) -> str:
    if name.lower() in ("", ALL):
        raise GreenflyError(f"A label cannot be called {name!r}. Give it another name.")
    if name.lower() == BACKGROUND:
        raise GreenflyError("To mark something as background, remove its box.")
    return name


App = Annotated[Service, Depends(_service)]
Number = Annotated[int, Path(ge=1, lt=2**63)]
RecordId = Annotated[int, Field(ge=1, lt=2**63)]
Name = Annotated[str, Field(max_length=120), AfterValidator(tidy_name)]
PlaceName = Annotated[Name, AfterValidator(lambda name: name or UNNAMED_PLACE)]
Label = Annotated[Name, AfterValidator(_label)]
Day = Annotated[date, Field(ge=date(1950, 1, 1), le=date(2099, 12, 31))]
PxPerMm = Annotated[float, Field(ge=PX_PER_MM[0], le=PX_PER_MM[1])]
Coordinate = Annotated[float, Field(ge=0, le=1e6)]
BoxList = Annotated[list[tuple[Coordinate, Coordinate, Coordinate, Coordinate, Label]], Field(max_length=MOST_BOXES)]
Outline = Annotated[list[tuple[Coordinate, Coordinate]], Field(min_length=3, max_length=MOST_CORNERS)]


class Input(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    def columns(self, *without: str) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude=set(without))


class Tags(Input):
    place: PlaceName = UNNAMED_PLACE
    kind: Kind = ""
    unit: Name = ""
    treatment: Name = ""
    picked: bool = False


class Upload(Tags):
    photo: UploadFile
    px_per_mm: PxPerMm | None = None
    day: Annotated[Day | None, BeforeValidator(lambda day: day or None)] = None
    today: Day = Field(default_factory=date.today)
    """The day of a photo that has no date of its own, and is given none."""


class TypedCount(Tags):
    day: Day = Field(default_factory=date.today)
    count: Annotated[int, Field(ge=0, le=1_000_000)] = 0


class NewTags(Tags):
    day: Day
    revision: int | None = None


class SomeTags(Tags):
    """Only those that are given change."""

    id: RecordId
    day: Day = Field(default_factory=date.today)


class Retagging(Input):
    records: Annotated[list[SomeTags], Field(max_length=MOST_RECORDS)]


class Selection(Input):
    ids: Annotated[list[RecordId], Field(max_length=MOST_RECORDS)]


class Renaming(Input):
    place: PlaceName
    to: Name
    join: bool = False
    """Whether `to` may be a place already."""


class NewScale(Input):
    revision: int | None = None
    px_per_mm: PxPerMm | None


class ReviewParts(Input):
    boxes: BoxList
    region: Outline | None = None
    checked: bool = False
    checked_regions: Annotated[list[Outline], Field(max_length=50)] = []
    proposed: BoxList | None = None
    taught: bool = False


class NewReview(ReviewParts):
    revision: int | None = None
    earlier: ReviewParts | None = None
    """The review that was changed. With it the change is merged, and needs no revision."""


class NewEvent(Input):
    place: PlaceName
    action: Action
    day: Day = Field(default_factory=date.today)
    unit: Name = ""


class PlaceSettings(Input):
    rule: Name | None = None
    threshold: Annotated[float, Field(ge=0.01, le=1e6)] | None = None
    threshold_unit: Literal["leaf", "plant", "stem"] | None = None
    board_width: Annotated[float, Field(gt=0, lt=1e4)] = BOARD_CM[0]
    board_height: Annotated[float, Field(gt=0, lt=1e4)] = BOARD_CM[1]


class NewSettings(PlaceSettings):
    place: PlaceName
    earlier: PlaceSettings | None = None
    also_others: bool = False
    """Give the rule or threshold to every other place that has none."""
