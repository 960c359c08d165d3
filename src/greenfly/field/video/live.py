"""Live sources, which wait for nobody: only the newest frame is kept, and a lost source is tried again."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

import cv2
import numpy as np

from greenfly.errors import GreenflyError
from greenfly.field.video.frames import Frame, Gap
from greenfly.images.read import Photo

_RETRY_SECONDS = 0.5

Connect = Callable[[], Iterator[Frame]]


def newest_frames(
    first: Iterator[Frame], connect: Connect, name: str, patience: float, stop: threading.Event
) -> Iterator[Frame | Gap]:
    """A frame that is still waiting when the next one comes is dropped, which its number shows."""
    waiting: deque[Frame | Gap | Exception | None] = deque()
    changed = threading.Condition()

    def hand_over(item: Frame | Gap | Exception | None) -> None:
        with changed:
            if isinstance(item, Frame | Gap) and waiting and isinstance(waiting[-1], Frame):
                waiting.pop()
            waiting.append(item)
            changed.notify()

    def read() -> None:
        try:
            for item in _reconnecting(first, connect, name, patience, stop):
                hand_over(item)
            hand_over(None)
        except Exception as error:  # It is raised again in the thread that counts.
            hand_over(error)

    threading.Thread(target=read, daemon=True, name="greenfly-source").start()
    while not stop.is_set():
        with changed:
            if not changed.wait_for(lambda: waiting, 0.1):
                continue
            item = waiting.popleft()
        if isinstance(item, Exception):
            raise item
        if item is None:
            return
        yield item


def _reconnecting(
    frames: Iterator[Frame], connect: Connect, name: str, patience: float, stop: threading.Event
) -> Iterator[Frame | Gap]:
    """Times and numbers run on across connections."""
    last: Frame | None = None
    heard = time.time()
    while not stop.is_set():
        start, before = 0.0, 0
        with suppress(GreenflyError):
            for frame in frames:
                if last and frame.number == 0:
                    yield Gap(frame.arrived - last.arrived)
                    start, before = last.time + frame.arrived - last.arrived, last.number + 1
                last, heard = replace(frame, number=before + frame.number, time=start + frame.time), frame.arrived
                yield last
                if stop.is_set():
                    return
        if time.time() - heard >= patience:
            raise GreenflyError(
                f"{name}: it has sent nothing for {patience:g} s. Check the camera, or raise --patience."
            )
        stop.wait(_RETRY_SECONDS)
        frames = connect()


def camera_frames(device: int | str, name: str) -> Iterator[Frame]:
    """It is opened at the first frame."""
    camera = cv2.VideoCapture(device)
    try:
        number, began = 0, 0.0
        while (read := camera.read())[0]:
            now = time.time()
            began = began or now
            pixels = np.asarray(cv2.cvtColor(read[1], cv2.COLOR_BGR2RGB), np.uint8)
            yield Frame.of(Photo(pixels, None, None, None), number, now - began, now)
            number += 1
        raise GreenflyError(f"{name}: this camera gives no picture. Is it plugged in, and free of other programs?")
    finally:
        camera.release()
