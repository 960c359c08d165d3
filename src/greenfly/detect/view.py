"""A photo as the networks see it, with their work on it kept, so that counting it again after a lesson costs little."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from greenfly.core.model import RunPlan
from greenfly.detect.multiscale import first_scale
from greenfly.images.pyramid import Pyramid
from greenfly.images.read import Photo

Work = TypeVar("Work")


class PhotoView:
    """It serves the counter that made it, and those that `with_lessons` makes of that."""

    def __init__(self, photo: Photo, plan: RunPlan) -> None:
        self.photo, self.pyramid = photo, Pyramid(photo.pixels)
        self.lit = self.pyramid.brightened() if plan.any_camera else self.pyramid
        self.first_scale = first_scale(self.lit, plan)
        # Much enlarged, a speck would be shown as large as an aphid that is plain to see, and pass for one.
        self.shown_scale = self.first_scale if self.first_scale < 0.5 else 1
        self.shown = Pyramid(self.lit.at(self.shown_scale)) if self.shown_scale < 1 else self.lit
        self._done: dict[Hashable, Any] = {}
        self._lock = threading.RLock()

    def has(self, key: Hashable) -> bool:
        return key in self._done

    def once(self, key: Hashable, work: Callable[[], Work]) -> Work:
        """A second thread waits for the first, and does not repeat its work."""
        with self._lock:
            if key not in self._done:
                self._done[key] = work()
            done: Work = self._done[key]
            return done
