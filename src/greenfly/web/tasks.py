"""Work that goes on in the background, one piece at a time."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass

from greenfly.errors import GreenflyError
from greenfly.web.store.database import ConflictError

Report = Callable[[float], None]
"""Takes the share that is done. It raises StoppedError if the work is to end."""


class StoppedError(Exception):
    pass


@dataclass
class Task:
    name: str
    state: str = "running"
    progress: float = 0.0
    message: str = ""


class Tasks:
    def __init__(self) -> None:
        self.latest: Task | None = None
        self._lock, self._stop = threading.Lock(), threading.Event()
        self._thread: threading.Thread | None = None

    def start(self, name: str, work: Callable[[Report], None]) -> None:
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

    def _run(self, task: Task, work: Callable[[Report], None]) -> None:
        def report(progress: float) -> None:
            if self._stop.is_set():
                raise StoppedError
            task.progress = progress

        try:
            work(report)
            task.progress, task.state = 1.0, "done"
        except StoppedError:
            task.state = "stopped"
        except Exception as error:  # or the page would wait for ever
            if not isinstance(error, GreenflyError):
                logging.getLogger(__name__).exception("%s failed", task.name)
            task.message, task.state = str(error), "failed"
