"""How a model's graph is run over a photo."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RunPlan:
    """Lengths are in pixels of the pyramid level that the graph sees."""

    strides: tuple[int, ...]
    """Pixels between the cells of each output grid."""
    tile: int
    """The longest side that the graph is given at once."""
    margin: int
    """Context around the part of a tile whose finds it reports."""
    align: int
    """Tiles start at, and measure, multiples of this: the network's coarsest stride."""
    scale: float
    """Size of the first pyramid level against the photo. Each further level is half the last."""
    levels: int
    min_length: float
    """Levels after the first leave shorter finds to the level before."""
    max_length: float
    """Levels before the last leave longer finds to the level after."""
    merge: str
    """How finds become one per insect. `nms`: suppression by overlap. `vote` and `score vote` average boxes too."""
    max_overlap: float
    """Of two finds with a greater IoU, the weaker goes."""
    agreement: float = 0.0
    """How much a find's score depends on other levels finding it too, in log odds."""
    second_look: bool = False
    """Whether each longer find is looked at again, mirrored and resized, and gets the mean of both scores."""
    company: float = 0.0
    """How much a short find's score depends on sure finds near it, in log odds."""
    skips_empty_levels: bool = False
    """Whether the pyramid starts further down for a photo that holds no detail at `scale`."""
    hints_from: float = 0.0
    """If given, a first level of several tiles is searched only around what scores this much on the second."""
    brightens_to: int = 0
    """A photo whose brightest fiftieth is darker than this, of 255, is first brightened to it."""
    exact_tile: bool = False
    """Whether every tile must measure `tile`, as for attention, whose answer depends on all that it sees."""
    joins_seams: bool = False
    """Whether the network reports just the part of an object that a tile shows, and those parts are joined."""

    def __post_init__(self) -> None:
        if self.merge not in ("nms", "vote", "score vote"):
            raise ValueError(f"unknown rule for merging finds, {self.merge!r}")
        if not (
            min(self.align, *self.strides) > 0 and self.tile >= 2 * self.margin + 2 * self.align and self.margin >= 0
        ):
            raise ValueError("its tile, margin and strides do not fit together")
        if not (0 < self.scale <= 4 and self.levels >= 1 and self.hints_from >= 0):
            raise ValueError("the pyramid's scale, depth or hint score is out of range")
        if not (0 <= self.agreement <= 10 and 0 <= self.company <= 10):
            raise ValueError("the weight of agreement or of company is out of range")
