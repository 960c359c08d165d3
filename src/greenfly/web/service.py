"""What every route works with: the store, the model in use, the rules, and work in the background."""

import hashlib
import logging
import math
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from greenfly.core.kinds import is_aphid
from greenfly.detect.counter import Counter
from greenfly.errors import GreenflyError
from greenfly.images.draw import encode_jpeg
from greenfly.images.pyramid import reduced
from greenfly.images.read import Photo, read_upload
from greenfly.monitor.rules import read_rules
from greenfly.web.database import ConflictError, Database
from greenfly.web.loggers import Loggers
from greenfly.web.review import Box
from greenfly.web.store.audits import Audits
from greenfly.web.store.lessons import Lessons
from greenfly.web.store.models import Models
from greenfly.web.store.photos import Counted, Photos
from greenfly.web.store.places import Places
from greenfly.web.teaching import Teacher
from greenfly.web.trials import Trials

MAX_UPLOAD_PIXELS = 210_000_000
PHOTOS_AT_ONCE = 3

_USUAL_LABELS = ("insect", "mummy", "dead", "winged")
_THUMBNAIL = 360
_NEAR_THRESHOLD = 0.15
_DOUBT_OF_A_POOR_PHOTO = 1_000

Progress = Callable[[float], None]
"""Takes the share that is done. It raises StoppedError if the work is to end."""


class Service:
    def __init__(self, folder: Path, own_rules: Path | None = None) -> None:
        self.rules = read_rules(own_rules)
        self.database = Database(folder)
        self.photos, self.places, self.models = Photos(self.database), Places(self.database), Models(self.database)
        self.lessons, self.loggers = Lessons(self.database), Loggers(self.database)
        self.trials, self.audits = Trials(self.database), Audits(self.database)
        self.teacher = self._new_teacher()
        self.tasks = Tasks()
        self.decoding = threading.Semaphore(PHOTOS_AT_ONCE)
        """Held while a photo's pixels are in memory."""

    @property
    def counter(self) -> Counter:
        """The model in use, without any place's lessons."""
        return self.teacher.counter

    def close(self) -> None:
        self.tasks.stop()
        self.database.close()

    def add_photo(self, data: bytes, name: str, tags: dict[str, Any], today: date) -> tuple[int, bool]:
        """The photo's id, and whether it is new. One that was deleted comes back with these tags, and its review."""
        digest = hashlib.sha256(data).hexdigest()
        if (known := self.photos.with_digest(digest)) is not None:
            row = self.photos.get(known).row
            if row["deleted"]:
                self.photos.change(known, None, tags | {"day": _day(tags, row["taken"], today), "deleted": False})
            return known, row["deleted"]
        counter = self.teacher.counter_for(tags["place"])
        with self.decoding:
            photo = read_upload(data, name, MAX_UPLOAD_PIXELS)
            counted, step = _count(counter, photo), max(max(photo.pixels.shape) // (4 * _THUMBNAIL), 1)
            thumbnail = encode_jpeg(reduced(photo.pixels[::step, ::step], _THUMBNAIL), 80)
        day = _day(tags, photo.taken, today)
        return self.photos.add(tags | {"digest": digest, "name": name, "day": day}, counted, data, thumbnail)

    def switch_to(self, model: str) -> None:
        self.models.activate(model)
        self.teacher = self._new_teacher()

    def counted_by_others(self, place: str | None = None) -> list[int]:
        """Than the model in use, with the lessons that their place has now."""
        places = self.places.names() if place is None else [place]
        models = {name: self.teacher.model_for(name) for name in places}
        return sorted(n for each in models.items() for n in self.photos.numbers("place = ? AND model IS NOT ?", *each))

    def recount(self, report: Progress, place: str | None = None) -> None:
        """Every correction is kept, and where marks had found more like them, they do so again."""
        numbers = self.counted_by_others(place)
        for done, number in enumerate(numbers):
            report(done / len(numbers))
            row, _, review = self.photos.get(number)
            counter, found_more = self.teacher.counter_for(row["place"]), None
            with self.decoding:
                counted = _count(counter, self.read(number))
            if review.taught and not review.checked:
                with suppress(GreenflyError):  # Its marks may since have become too few.
                    found_more = self.teacher.count_with_marks(number)[0].to_record()
            self.photos.recount(number, counted, found_more)

    def labels_for(self, number: int, boxes: list[Box]) -> dict[str, list[str]]:
        """The labels to offer on a photo with these boxes, and those of them that add to the aphid count."""
        known = self.places.labels(self.photos.get(number).row["place"])
        labels = list(dict.fromkeys([*self.counter.labels, *_USUAL_LABELS, *known, *(box[4] for box in boxes)]))
        return {"labels": labels, "aphid_labels": list(filter(is_aphid, labels))}

    def spelled_label(self, name: str) -> str:
        """As the model spells it, or else in small letters. Phones add capitals unasked."""
        return next((label for label in self.counter.labels if label.lower() == name.lower()), name.lower())

    def read(self, number: int) -> Photo:
        return read_upload(
            self.photos.picture(number, "original"), self.photos.get(number).row["name"], MAX_UPLOAD_PIXELS
        )

    def _new_teacher(self) -> Teacher:
        return Teacher(Counter(self.models.active()), self.photos, self.lessons, self.read)


def _count(counter: Counter, photo: Photo) -> Counted:
    """Its doubt is the number of detections that score near their threshold, over the root of its count."""
    result = counter.count(photo, max(min(counter.thresholds.values()) - _NEAR_THRESHOLD, 0))
    found = result.detections
    near = np.count_nonzero(np.abs(found.scores - found.per_label(counter.thresholds)) < _NEAR_THRESHOLD)
    doubt = near / math.sqrt(len(result.counted) + 1) if result.quality == "ok" else _DOUBT_OF_A_POOR_PHOTO
    return Counted(replace(result, detections=result.counted).to_record(), float(doubt))


def _day(tags: dict[str, Any], taken: str | None, today: date) -> str:
    return tags["day"] or (taken or today.isoformat())[:10]


class StoppedError(Exception):
    pass


@dataclass
class Task:
    name: str
    state: str = "running"
    progress: float = 0.0
    message: str = ""


class Tasks:
    """Runs one task at a time, in a thread. What the work returns is its message."""

    def __init__(self) -> None:
        self.latest: Task | None = None
        self._lock, self._stop = threading.Lock(), threading.Event()
        self._thread: threading.Thread | None = None

    def start(self, name: str, work: Callable[[Progress], str | None]) -> None:
        with self._lock:
            if self.latest and self.latest.state == "running":
                raise ConflictError(f"The app is busy with {self.latest.name}. Wait for that, or stop it.")
            self._stop.clear()
            self.latest = Task(name)
            self._thread = threading.Thread(target=self._run, args=(self.latest, work), daemon=True)
            self._thread.start()

    def stop(self) -> None:
        self._stop.set()
        if self._thread:
            self._thread.join()

    def _run(self, task: Task, work: Callable[[Progress], str | None]) -> None:
        def report(progress: float) -> None:
            if self._stop.is_set():
                raise StoppedError
            task.progress = progress

        try:
            task.message = work(report) or ""
            task.progress, task.state = 1.0, "done"
        except StoppedError:
            task.state = "stopped"
        except Exception as error:  # or the page would wait for ever
            if not isinstance(error, GreenflyError):
                logging.getLogger(__name__).exception("%s failed", task.name)
            task.message, task.state = str(error), "failed"
