"""Frames from a camera on this computer, at its full size: by OpenCV, or by a Raspberry Pi's own program."""

import re
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing

import cv2
import numpy as np

from greenfly.errors import GreenflyError
from greenfly.field.video import TIMEOUT_SECONDS, Frame, Video
from greenfly.images.read import Photo

Size = tuple[int, int]

_BEYOND_ANY = (8192, 8192)  # A driver answers with the nearest size that it has.
_OLDEST_SECONDS = 600


def camera_frames(device: int | str, name: str, size: Size | None) -> Iterator[Frame]:
    """It is opened at the first frame."""
    camera = cv2.VideoCapture(device)
    try:
        if size or sys.platform != "darwin":  # macOS begins at the camera's best, and would stretch it to any size.
            # Uncompressed, USB 2 carries 1080p at 5 frames a second.
            camera.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
            camera.set(cv2.CAP_PROP_FRAME_WIDTH, (size or _BEYOND_ANY)[0])
            camera.set(cv2.CAP_PROP_FRAME_HEIGHT, (size or _BEYOND_ANY)[1])
        number, began = 0, 0.0
        while (read := camera.read())[0]:
            # Linux queues frames, and stamps each by the monotonic clock. Other systems' stamps are no such time.
            now, stamp = time.monotonic(), camera.get(cv2.CAP_PROP_POS_MSEC) / 1000
            taken = stamp if sys.platform == "linux" and max(now - _OLDEST_SECONDS, 0) < stamp <= now else now
            began, arrived = began or taken, time.time() - (now - taken)
            pixels = np.asarray(cv2.cvtColor(read[1], cv2.COLOR_BGR2RGB), np.uint8)
            yield Frame.of(Photo(pixels, None, None, None), number, taken - began, arrived)
            number += 1
        raise GreenflyError(
            f"{name}: this camera gives no picture. Is it plugged in, and free of other programs? "
            "For a Raspberry Pi's ribbon camera, give `rpicam`."
        )
    finally:
        camera.release()


def ribbon_frames(number: int, name: str, size: Size | None) -> Iterator[Frame]:
    """As MJPEG, since a Pi 4's H.264 ends at 1080p."""
    if not (program := shutil.which("rpicam-vid") or shutil.which("libcamera-vid")):
        raise GreenflyError(f"{name}: rpicam-vid is not found. On a Raspberry Pi: sudo apt install rpicam-apps")
    width, height = size or _sensor_size(program, number, name)
    options = f"--camera {number} --width {width} --height {height} --codec mjpeg --quality 90"
    command = [program, *options.split(), "--timeout", "0", "--nopreview", "--flush", "--output", "-"]
    ours, theirs = socket.socketpair()  # Unlike a pipe, it can time out.
    with ours:
        with theirs:  # In a session of its own, since Ctrl-C would end it before the total.
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=theirs.fileno(),
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        try:
            with closing(Video(_Output(ours), name, is_file=False)) as video:
                yield from video.frames()
        except GreenflyError:
            raise GreenflyError(
                f"{name}: this camera gives no picture. Is it free of other programs? To see why, run: "
                f"rpicam-vid {options} --output test.mjpeg"
            ) from None
        finally:
            process.kill()
            process.wait()


class _Output:
    """A program's output, which ends when it falls silent."""

    def __init__(self, line: socket.socket) -> None:
        self._line = line
        line.settimeout(TIMEOUT_SECONDS)

    def read(self, size: int) -> bytes:
        try:
            return self._line.recv(size)
        except TimeoutError:
            self._line.shutdown(socket.SHUT_RD)
            return b""


def _sensor_size(program: str, number: int, name: str) -> Size:
    try:
        listed = subprocess.run([program, "--list-cameras"], capture_output=True, timeout=4 * TIMEOUT_SECONDS)
        lines = (listed.stdout + listed.stderr).decode(errors="replace")
    except subprocess.TimeoutExpired:
        lines = ""
    if not (found := re.search(rf"^{number} : .*?\[(\d+)x(\d+)", lines, re.MULTILINE)):
        raise GreenflyError(f"{name}: `rpicam-vid --list-cameras` shows no camera {number}. Check its ribbon.")
    return int(found[1]), int(found[2])
