"""The distinct insects over many looks at one scene."""

from collections import Counter as Tally
from collections.abc import Mapping

import cv2
import numpy as np

from greenfly.core.boxes import Boxes, Floats, Indices
from greenfly.core.geometry import overlapping_pairs
from greenfly.core.kinds import is_aphid
from greenfly.field.surroundings import SAMPLES, Change, Surroundings, change
from greenfly.images.keypoints import moved_boxes

MOST_INSECTS = 50_000
"""Past this many, those seen longest ago are counted and forgotten."""

_FLOOR_SHARE = 0.5  # Of the threshold. Weaker detections are ignored, and a miss scores half this.
_REACH = 1.2  # In body lengths, between two looks.
_LONG_WALK = 6.0  # Likewise, for an insect that has visibly left its place.
_SWAY = 0.25  # Of the picture's short side: how far a leaf may move against the rest between two looks.
_CANDIDATES = 12
_FEW_PAIRS = 30_000  # So many are compared sooner than they are indexed.
_MOST_SIZE_CHANGE = 2.0
_ON_THE_SPOT = 0.35  # In body lengths.
_PASSED = 4  # Pixels of `Surroundings`.
_SAME, _CHANGED, _ALIKE = 0.2, 0.28, 0.33  # Changes of ground, of ground, and of a body.
_ESTABLISHED = 2  # Sightings, after which an insect that leaves stays counted.
_FORGOTTEN_AFTER = 12  # Misses in a row, for what does not count anyway.
_HIDDEN_LOOKS = 200  # After so many, a leaf that was taken away is no longer awaited.


class Scene:
    """Any one detection may be chance, and taking them all would count more the longer one looked. So an insect's
    scores are averaged over every look that had it in sight, and it counts if that mean reaches the threshold.

    An insect whose ground is hidden or gone is not in sight, and what is found in its place is another.
    """

    def __init__(self, thresholds: Mapping[str, float]) -> None:
        self._labels, self._thresholds = np.array(list(thresholds)), np.array(list(thresholds.values()))
        self._are_aphids = np.array(list(map(is_aphid, thresholds)))
        self.floor = _FLOOR_SHARE * float(self._thresholds.min())
        """The lowest score of the detections that `look` wants."""
        self._dtype = np.dtype(
            [("box", float, 4), ("votes", float, len(thresholds)), ("score", float), ("span", float)]
            + [(name, int) for name in ("id", "looks", "sightings", "misses", "hidden", "seen", "in_sight", "shifts")]
            + [("place", float, 2), ("patch", np.uint8, SAMPLES)],
            align=True,
        )
        self._insects, self._looks, self._past = np.zeros(0, self._dtype), 0, Tally[str]()
        self._next_id, self._past_unsteady = 0, 0
        self._pose: Floats = np.eye(3)

    @property
    def total(self) -> dict[str, int]:
        total = self._past + self._counted(self._insects)
        return {label: total[label] for label in self._labels.tolist()}

    @property
    def unsteady(self) -> int:
        """How many of the total moved against the ground, or were seen just once before it was lost."""
        return self._past_unsteady + self._unsteady(self._insects)

    def look(self, found: Boxes, pose: Floats, size: tuple[int, int], around: Surroundings | None = None) -> Indices:
        """Gives each detection's insect, by a lasting number. `pose` takes the picture's pixels to the scene's.

        Without `around`, the ground is taken to be rigid and never hidden.
        """
        self._looks += 1
        step, self._pose = pose @ np.linalg.inv(self._pose), pose
        corners = moved_boxes(self._insects["box"], np.linalg.inv(pose))
        margin = _SWAY * min(size)
        near = np.flatnonzero(((corners[:, 2:] > -margin) & (corners[:, :2] < np.add(size, margin))).all(axis=1))
        # Near the edge a miss says nothing, and a detection is of a part.
        missed = np.asarray(((corners[near, :2] >= 0) & (corners[near, 2:] <= size)).all(axis=1))
        found = found.with_corners(moved_boxes(found.corners, pose))
        known, owners = self._insects.take(near), np.full(len(found), -1)
        if around is None:
            _claim(owners, *_within(Boxes.of(known["box"]), np.arange(len(known)), found, owners, _REACH))
        else:
            changes = _in_place(known, known["in_sight"] == self._looks - 1, step, around)
            sway = margin * np.sqrt(np.linalg.det(pose))
            hidden, left, shifted = _recognise(known, changes, found, owners, around, sway)
            self._insects["box"][near] = known["box"]
            self._insects["shifts"][near[shifted]] += 1
            self._insects["hidden"][near[missed & hidden]] += 1
            self._insects["in_sight"][near[missed & ~hidden]] = self._looks
            missed &= ~hidden & ~(left & (known["sightings"] >= _ESTABLISHED))
        missed[owners[owners >= 0]] = False
        for name, more in (("looks", 1), ("misses", 1), ("score", self.floor / 2)):
            self._insects[name][near[missed]] += more

        owners[owners >= 0] = near[owners[owners >= 0]]
        owners[owners < 0] = self._added(int((owners < 0).sum()))
        self._sight(owners, found, around)
        ids: Indices = self._insects["id"][owners]
        self._prune()
        return ids

    def start_anew(self) -> None:
        """For when the camera's place is lost. What was counted stays counted."""
        self._insects["hidden"][self._insects["seen"] == self._looks] += 1
        self._forget(np.ones(len(self._insects), bool))

    def _added(self, count: int) -> Indices:
        if count:
            new = np.zeros(count, self._dtype)
            new["id"] = self._next_id + np.arange(count)
            # As bytes, since NumPy joins records field by field.
            self._insects = np.append(self._insects.view(np.uint8), new.view(np.uint8)).view(self._dtype)
            self._next_id += count
        return np.arange(len(self._insects) - count, len(self._insects))

    def _sight(self, which: Indices, found: Boxes, around: Surroundings | None) -> None:
        insects = self._insects
        insects["box"][which] = found.corners
        insects["votes"][which] += (found.labels[:, None] == self._labels) * found.scores[:, None]
        insects["score"][which] += found.scores
        insects["looks"][which] += 1
        insects["sightings"][which] += 1
        insects["misses"][which], insects["hidden"][which] = 0, 0
        insects["seen"][which] = insects["in_sight"][which] = self._looks
        if around is not None:
            insects["span"][which] = spans = around.span(found.lengths)
            insects["place"][which] = around.places(found.centres)
            insects["patch"][which] = around.at(found.centres, spans)

    def _prune(self) -> None:
        insects = self._insects
        gone = insects["misses"] >= _FORGOTTEN_AFTER
        gone[gone] = ~self._counts(insects[gone])
        gone |= insects["hidden"] >= _HIDDEN_LOOKS
        if len(insects) > MOST_INSECTS:
            gone[np.argsort(insects["seen"])[: len(insects) - MOST_INSECTS * 3 // 4]] = True
        if gone.any():
            self._forget(gone)

    def _forget(self, gone: np.ndarray) -> None:
        insects, self._insects = self._insects.compress(gone), self._insects.compress(~gone)
        self._past += self._counted(insects)
        self._past_unsteady += self._unsteady(insects)

    def _unsteady(self, insects: np.ndarray) -> int:
        glimpsed = (insects["hidden"] > 0) & (insects["sightings"] < _ESTABLISHED)
        return int(self._counts(insects[glimpsed | (insects["shifts"] > 0)]).sum())

    def _counts(self, insects: np.ndarray) -> np.ndarray:
        counts: np.ndarray = insects["score"] >= insects["looks"] * self._thresholds[self._elected(insects["votes"])]
        return counts

    def _counted(self, insects: np.ndarray) -> Tally[str]:
        return Tally(self._labels[self._elected(insects["votes"][self._counts(insects)])].tolist())

    def _elected(self, votes: Floats) -> Indices:
        """Each insect's label. The kinds of aphid stand together, so that doubt about its kind loses no aphid."""
        kinds = votes * self._are_aphids
        are_aphids = kinds.sum(axis=1) > (votes - kinds).max(axis=1)
        elected: Indices = np.where(are_aphids, kinds.argmax(axis=1), votes.argmax(axis=1))
        return elected


def _in_place(known: np.ndarray, recent: np.ndarray, step: Floats, around: Surroundings) -> Change:
    """How each insect's place has changed. Boxes on a part that is fixed to the camera first take its `step`."""
    body, ground = change(known["patch"], around.at(Boxes.of(known["box"]).centres, known["span"]))
    # Outside the picture nothing can be compared, and the change is 0.
    may = np.flatnonzero(recent & ((body > _SAME) | (body == 0)))
    ride = moved_boxes(known["box"][may], step)
    riding = change(known["patch"][may], around.at(Boxes.of(ride).centres, known["span"][may]))
    to_beat = np.where(body[may] > 0, body[may] + ground[may], _ALIKE)
    rides = (riding.body > 0) & (riding.body < _ALIKE) & (np.add(*riding) < to_beat)
    known["box"][may[rides]], body[may[rides]], ground[may[rides]] = ride[rides], *(part[rides] for part in riding)
    return Change(body, ground)


def _recognise(
    known: np.ndarray, changes: Change, found: Boxes, owners: Indices, around: Surroundings, sway: float
) -> tuple[np.ndarray, np.ndarray, Indices]:
    """Fills in `owners`, each detection's known insect, by the surest signs first, and moves `known`'s boxes.

    Says whose ground is not there, who has left their place on it, and who has moved with it.
    """
    boxes, (body, ground) = Boxes.of(known["box"]), changes
    was_hidden = known["hidden"] > 0
    hidden = np.where(was_hidden, (ground > _SAME) | (body > _ALIKE), (ground > _CHANGED) & (body > _ALIKE))

    def free(which: np.ndarray) -> Indices:
        which = which.copy()
        which[owners[owners >= 0]] = False
        return np.flatnonzero(which)

    _claim(owners, *_within(boxes, free(~hidden & (body <= _ALIKE)), found, owners, _REACH))
    # Beside a boom an insect's surroundings change, but it is just where the camera's motion puts it.
    has_passed = np.linalg.norm(around.places(boxes.centres) - known["place"], axis=1) > _PASSED
    _claim(owners, *_within(boxes, free(has_passed), found, owners, _ON_THE_SPOT))

    # A leaf that sways, or lies at another depth, takes its insects along: they are known by their looks.
    astray = free(np.ones(len(known), bool))
    one, other, _ = _within(boxes, astray, found, owners, sway / boxes.lengths[astray])
    nearest = np.argsort(one, kind="stable")
    nearest = nearest[np.arange(len(one)) - np.searchsorted(one[nearest], one[nearest]) < _CANDIDATES]
    one, other = one[nearest], other[nearest]
    there = change(known["patch"][one], around.at(found.centres[other], known["span"][one]))
    alike = np.add(*there) < np.where(was_hidden[one] & ~has_passed[one], 2 * _SAME, _ALIKE + _CHANGED)
    shifted = _claim(owners, one[alike], other[alike], np.add(*there)[alike])
    if len(shifted) and len(rest := free(hidden & ~was_hidden)):
        # Those that were not known go where their nearest neighbour went.
        steps = np.zeros((len(known), 2))
        steps[owners[owners >= 0]] = found.centres[owners >= 0] - boxes.centres[owners[owners >= 0]]
        pairs = cv2.BFMatcher().match(*(boxes.centres[each].astype(np.float32) for each in (rest, shifted)))
        steps[rest] = steps[shifted[[pair.trainIdx for pair in pairs]]]
        led = Boxes.of(boxes.corners + np.tile(steps, 2))
        shifted = np.append(shifted, _claim(owners, *_within(led, rest, found, owners, 2 * _ON_THE_SPOT)))
        there = change(known["patch"][rest], around.at(led.centres[rest], known["span"][rest]))
        rest = rest[(there.body > 0) & (there.body < _ALIKE)]
        known["box"][rest], hidden[rest], body[rest] = led.corners[rest], False, 0

    _claim(owners, *_within(boxes, free(~hidden), found, owners, _REACH))
    left = ~hidden & (body > _ALIKE)
    _claim(owners, *_within(boxes, free(left & (known["sightings"] >= _ESTABLISHED)), found, owners, _LONG_WALK))
    return hidden, left, shifted


def _within(
    known: Boxes, seekers: Indices, found: Boxes, owners: Indices, lengths: float | Floats
) -> tuple[Indices, Indices, Floats]:
    """Pairs of a seeker and a free detection of about its size, within so many lengths, and their costs, best first."""
    free = np.flatnonzero(owners < 0)
    if not (len(seekers) and len(free)):
        return free[:0], free[:0], np.zeros(0)
    centres, own, finds = known.centres[seekers], known.lengths[seekers], found[free]
    reach = lengths * own
    if len(seekers) * len(free) <= _FEW_PAIRS:
        one, other = np.nonzero(np.abs(centres[:, 0, None] - finds.centres[:, 0]) <= reach[:, None])
    else:
        one, other = overlapping_pairs(np.hstack([centres - reach[:, None], centres + reach[:, None]]), finds.corners)
    distance = np.linalg.norm(centres[one] - finds.centres[other], axis=1)
    growth = np.abs(np.log(finds.lengths[other] / own[one]))
    costs = distance / own[one] + growth
    fits = np.flatnonzero((distance <= reach[one]) & (growth <= np.log(_MOST_SIZE_CHANGE)))
    fits = fits[np.argsort(costs[fits], kind="stable")]
    return seekers[one[fits]], free[other[fits]], costs[fits]


def _claim(owners: Indices, insects: Indices, finds: Indices, costs: Floats) -> Indices:
    """Greedy matching: cheapest first, each insect takes a detection. Gives those that got one."""
    order = np.argsort(costs, kind="stable")
    takers: dict[int, int] = {}
    served = set()
    for insect, find in zip(insects[order].tolist(), finds[order].tolist(), strict=True):
        if insect not in served and find not in takers:
            takers[find] = insect
            served.add(insect)
    owners[list(takers)] = list(takers.values())
    return np.array(list(served), np.intp)
