"""Teaching by pointing: a photo's marks find more like them, there and in the later photos of a place."""

import hashlib
import json
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import compress
from typing import NamedTuple

import numpy as np

from greenfly.core.boxes import Boxes
from greenfly.core.ranges import WEAKEST_CANDIDATE
from greenfly.core.result import Result
from greenfly.detect.counter import Counter
from greenfly.detect.view import PhotoView
from greenfly.errors import GreenflyError
from greenfly.images.read import Photo
from greenfly.teach.teaching import Marked, teach_from
from greenfly.web.review import Box, Review, as_boxes
from greenfly.web.store.lessons import Example, Lessons
from greenfly.web.store.photos import Photos
from greenfly.web.store.places import UNNAMED_PLACE

MOST_EXAMPLES = 30
"""Photos kept for one place. All of them are read again after a switch of model."""

_VIEWS, _COUNTERS = 3, 32
_DOUBTS, _DOUBTFUL_WITHIN = 8, 0.3

Examples = tuple[Example, ...]


class More(NamedTuple):
    review: Review
    doubtful: list[Box]
    """Least sure first. Some are among the review's boxes, and some fell just short."""


class Teacher:
    """One model, and what each place has taught it."""

    def __init__(self, counter: Counter, photos: Photos, lessons: Lessons, read: Callable[[int], Photo]) -> None:
        self.counter, self._photos, self._lessons, self._read = counter, photos, lessons, read
        self._view, self._taught = lru_cache(_VIEWS)(self._new_view), lru_cache(_COUNTERS)(self._teach)
        self._busy = threading.RLock()  # so that no work is done twice at once
        self._wanted = 0

    def prepare(self, number: int) -> None:
        """The slow part of `find_more`, which can be done while the user is still marking."""
        self._wanted = number
        with self._busy:
            if self._wanted == number:  # or the user has moved on meanwhile
                self.counter.prepare(self._view(number))

    def find_more(self, number: int) -> More:
        """The review that the photo's marks and its place's lessons lead to. Nothing is stored."""
        review = self._photos.get(number).review
        if review.checked:
            raise GreenflyError("This photo is checked, so all its boxes stand. Reopen it to find more.")
        result, doubtful = self.count_with_marks(number)
        after = replace(review.recounted(result.to_record()), taught=True)
        boxes = Review.unchanged(replace(result, detections=doubtful).to_record()).boxes
        return More(after, list(compress(boxes, after.is_open(boxes)))[:_DOUBTS])

    def count_with_marks(self, number: int) -> tuple[Result, Boxes]:
        """Also the detections that score near their threshold, nearest first."""
        row, _, review = self._photos.get(number)
        with self._busy:
            counter = self._taught(self._with(row["place"], number, review))
            floor = max(min(counter.thresholds.values()) - _DOUBTFUL_WITHIN, WEAKEST_CANDIDATE)
            result = counter.count(self._view(number), floor)
        margins = np.abs(result.detections.scores - result.detections.per_label(counter.thresholds))
        near = np.argsort(margins)[: np.count_nonzero(margins < _DOUBTFUL_WITHIN)]
        return replace(result, detections=result.counted), result.detections[near]

    def keep(self, number: int) -> None:
        """For the later photos of its place, instead of any marks that were kept from it before."""
        row, _, review = self._photos.get(number)
        if row["place"] == UNNAMED_PLACE:
            raise GreenflyError("Lessons are kept for a place, and this photo has none. Give it one under its tags.")
        with self._busy:
            examples = self._with(row["place"], number, review)
            if len(examples) > MOST_EXAMPLES:
                raise GreenflyError(f"A place keeps the marks of {MOST_EXAMPLES} photos. Forget some on its page.")
            self._store(row["place"], examples)

    def forget(self, place: str, number: int | None) -> None:
        """One photo's marks, or all."""
        with self._busy:
            kept = tuple(each for each in self._lessons.examples(place) if number not in (None, each.photo))
            try:
                self._store(place, kept)
            except GreenflyError as error:
                raise GreenflyError(f"The other marks need this photo's. {error} Or forget all.") from error

    def unlearn(self, number: int) -> None:
        """Wherever its marks are kept. Other marks that cannot be taught without them go too."""
        for place in self._lessons.places_with(number):
            try:
                self.forget(place, number)
            except GreenflyError:
                self.forget(place, None)

    def check_joinable(self, place: str, other: str) -> None:
        """Or the joined place could count no photo."""
        if not (self._lessons.examples(place) and self._lessons.examples(other)):
            return
        examples = self._lessons.examples(place, other)
        try:
            if len(examples) > MOST_EXAMPLES:
                raise GreenflyError(f"A place keeps the marks of {MOST_EXAMPLES} photos.")
            with self._busy:
                self._taught(examples)
        except GreenflyError as error:
            raise GreenflyError(f"Their lessons cannot be joined. {error} Forget some on either page.") from error

    def counter_for(self, place: str) -> Counter:
        """After a switch of model, this teaches the place's examples again."""
        if self.model_for(place) is None:
            with self._busy:
                try:
                    self._store(place, self._lessons.examples(place))
                except GreenflyError as error:
                    raise GreenflyError(
                        f"What was kept for {place} cannot be taught again. {error} Or forget it on the place's page."
                    ) from error
        return self._taught(self._lessons.examples(place))

    def model_for(self, place: str) -> str | None:
        """The id of the model that counts there. None if it is still to be taught."""
        examples = self._lessons.examples(place)
        return self._lessons.model(self._key(examples)) if examples else self.counter.model_id

    def _with(self, place: str, number: int, review: Review) -> Examples:
        if not (marks := review.marks()):
            raise GreenflyError(
                "First show what you mean: mark a few that were missed, remove false ones, or relabel some."
            )
        return *(each for each in self._lessons.examples(place) if each.photo != number), Example(number, tuple(marks))

    def _store(self, place: str, examples: Examples) -> None:
        taught = {examples: self._taught(examples)}
        with suppress(GreenflyError):  # Without the last photo too, as that is the likeliest to be marked further.
            taught[examples[:-1]] = self._taught(examples[:-1])
        files = {self._key(some): (each.model_id, each.model.lessons) for some, each in taught.items() if some}
        self._lessons.replace(place, examples, files)

    def _teach(self, examples: Examples) -> Counter:
        """The last photo on top of the others, whose lessons are mostly at hand."""
        if not examples:
            return self.counter
        if (lessons := self._lessons.file(self._key(examples))) is not None:
            return self.counter.with_lessons(lessons)
        try:
            earlier, new = self._taught(examples[:-1]), examples[-1:]
        except GreenflyError:  # Alone, the others are too few.
            earlier, new = self.counter, examples
        marks = [as_boxes(list(each.marks)) for each in new]
        marked = (
            Marked(self._photos.get(each.photo).row["name"], self._view(each.photo), own)
            for each, own in zip(new, marks, strict=True)
        )
        return self.counter.with_lessons(teach_from(earlier, marked, marks))

    def _new_view(self, number: int) -> PhotoView:
        return self.counter.view(self._read(number))

    def _key(self, examples: Examples) -> str:
        return hashlib.sha256(json.dumps([self.counter.model_id, examples]).encode()).hexdigest()
