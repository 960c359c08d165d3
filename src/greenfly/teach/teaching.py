"""Teaching a counter: from marked photos to lessons, which hold all that it was taught before."""

from collections.abc import Iterable, Sequence

import numpy as np

from greenfly.core.boxes import Boxes
from greenfly.core.kinds import BACKGROUND
from greenfly.core.ranges import ALL
from greenfly.detect.candidates import POSES, Described
from greenfly.detect.counter import Counter
from greenfly.detect.lessons import Lessons, features, kernel, networks_id, odds_of
from greenfly.errors import GreenflyError
from greenfly.teach.examples import Examples, Marked, examples_in
from greenfly.teach.fit import fit

__all__ = ["Marked", "teach", "teach_from"]

MOST_EXAMPLES, MOST_LABELS = 300, 30

_UNMARKED_KEPT, _UNMARKED_WINDOWS = 400, 120
_SAME_LOOK = 0.995  # Of the kernel.


def teach(counter: Counter, marked: Sequence[Marked]) -> bytes:
    """Lessons for `Counter.with_lessons`."""
    return teach_from(counter, marked, [each.marks for each in marked])


def teach_from(counter: Counter, marked: Iterable[Marked], all_marks: Sequence[Boxes]) -> bytes:
    """The photos are opened one at a time, and only once their marks are known to be enough."""
    known, earlier = counter.model.network_labels, counter.lessons
    given = Boxes.join(all_marks).labels.tolist()
    names = _spellings([*counter.labels, BACKGROUND], given)
    before = earlier.marks[earlier.marks != ""][::POSES].tolist() if earlier else []
    _check_enough(before + [names[label] for label in given], known)
    photos, owners, windows = [], [], -(-_UNMARKED_WINDOWS // max(len(all_marks), 1))
    for name, view, drawn in (each for each in marked if len(each.marks)):
        spelled = Boxes.of(drawn.corners, [names[label] for label in drawn.labels])
        photos.append(examples_in(counter, Marked(name, view, spelled), windows))
        owners += [name] * len(photos[-1].marks)
    if not photos:
        raise GreenflyError("Nothing is marked. Mark about five examples of each label.")
    rows = _rows(counter, photos)
    _check_copies(rows, owners)
    rows = _with_earlier(rows, earlier) if earlier else rows
    marks = rows["marks"]
    _check_enough(marks[marks != ""][::POSES].tolist(), known)
    labels = list(dict.fromkeys(label for label in [*before, *marks.tolist()] if label and label in marks))
    placed = features(rows["looks"], rows["odds"], rows["looks"])
    fitted = fit(kernel(placed, placed), marks, rows["guesses"], rows["odds"], labels, known)
    return Lessons(np.array(networks_id(counter.model)), labels=np.array(labels), **rows, **fitted._asdict()).packed()


def _spellings(known: Sequence[str], marked: Sequence[str]) -> dict[str, str]:
    """`Aphid` is the model's `aphid`, and `Thrips` and `thrips` are one label."""
    first: dict[str, str] = {}
    return {label: first.setdefault(label.strip().casefold(), label.strip()) for label in [*known, *marked]}


def _check_enough(marks: list[str], known: Sequence[str]) -> None:
    if len(marks) > MOST_EXAMPLES or len(set(marks)) > MOST_LABELS:
        raise GreenflyError(
            f"There are {len(marks):,} examples of {len(set(marks))} labels, and lessons hold {MOST_EXAMPLES:,} of "
            f"{MOST_LABELS}. Keep fewer, or give fully labelled photos to `greenfly train`."
        )
    if reserved := {"", ALL}.intersection(mark.casefold() for mark in marks):
        raise GreenflyError(f"A label cannot be called {reserved.pop()!r}. Give it another name.")
    for label in dict.fromkeys(marks):
        if marks.count(label) == 1 and (len(marks) == 1 or label not in (*known, BACKGROUND)):
            raise GreenflyError(f"One example of {label} is too few to learn from. Mark at least two; five do better.")


def _rows(counter: Counter, photos: Sequence[Examples]) -> dict[str, np.ndarray]:
    unmarked = Described.join(photo.unmarked for photo in photos)
    unmarked = unmarked.only(_some(len(unmarked.found)))
    found, looks = Described.join([*(photo.described for photo in photos), unmarked])
    return {
        "marks": np.concatenate([*(photo.marks for photo in photos), np.full(len(unmarked.found), "")]),
        "looks": looks.astype(np.float16),
        "guesses": found.labels,
        "odds": odds_of(found, counter.model.thresholds),
        "proposed": np.concatenate([*(photo.proposed for photo in photos), np.zeros(len(unmarked.found))]),
        "spots": np.concatenate([*(photo.spots for photo in photos), np.zeros((len(unmarked.found), 4))]),
    }


def _check_copies(rows: dict[str, np.ndarray], photos: Sequence[str]) -> None:
    """Two copies of a photo may be marked differently."""
    placed, marks = features(rows["looks"], rows["odds"], rows["looks"])[: len(photos)], rows["marks"][: len(photos)]
    for first, second in np.argwhere((kernel(placed, placed) > _SAME_LOOK) & (marks[:, None] != marks)):
        raise GreenflyError(
            f"{photos[first]}: its {marks[first]} looks just like the {marks[second]} in {photos[second]}. "
            "Remove the wrong mark."
        )


def _with_earlier(rows: dict[str, np.ndarray], earlier: Lessons) -> dict[str, np.ndarray]:
    """Examples first. Where the same thing is marked again, the new mark stands."""
    joined = {name: np.concatenate([new, getattr(earlier, name)]) for name, new in rows.items()}
    placed, count = features(joined["looks"], joined["odds"], joined["looks"]), (rows["marks"] != "").sum()
    examples, unmarked = np.flatnonzero(joined["marks"] != ""), np.flatnonzero(joined["marks"] == "")
    old = examples[count:].reshape(-1, POSES)
    old = old[kernel(placed[old[:, 0]], placed[:count:POSES]).max(axis=1) <= _SAME_LOOK]
    # A photo that is met again brings the same unmarked candidates.
    unmarked = unmarked[np.unique(joined["looks"][unmarked, :8], axis=0, return_index=True)[1]]
    order = np.concatenate([examples[:count], old.ravel(), unmarked[_some(len(unmarked))]])
    return {name: values[order] for name, values in joined.items()}


def _some(count: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(count)[:_UNMARKED_KEPT]
