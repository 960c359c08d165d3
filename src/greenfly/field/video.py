"""Frames, and decoding them from a video file or a network stream, upright and with their true times."""

import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import TYPE_CHECKING, NamedTuple

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from greenfly.core.boxes import Pixels
from greenfly.errors import GreenflyError
from greenfly.images.pyramid import reduced
from greenfly.images.read import Photo, turn_upright

if TYPE_CHECKING:
    from av.container import InputContainer

MAX_FRAME_PIXELS = 40_000_000
TIMEOUT_SECONDS = 5.0

_ORIENTATIONS = {0: 1, 90: 8, 180: 3, 270: 6}  # From degrees against the clock to EXIF's numbers.
_PLANAR = ("yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p", "nv12", "gray")
_END_SLACK = 0.25
_RESTART_SECONDS = 0.5  # Times that fall by less are only out of order.


@dataclass(frozen=True, eq=False)
class Frame:
    """Its pixels are converted only when they are asked for, which most frames of a file never are."""

    number: int
    """From 0, counting any that were dropped."""
    time: float
    """Seconds since the source's first frame."""
    arrived: float
    """Seconds since 1970, by this computer's clock."""
    size: tuple[int, int]
    """Upright width and height."""
    photo: Callable[[], Photo]
    grey: Callable[[int], Pixels]
    """Upright, and at most so long."""

    @classmethod
    def of(cls, photo: Photo, number: int, time: float, arrived: float) -> "Frame":
        size = photo.pixels.shape[1], photo.pixels.shape[0]
        return cls(number, time, arrived, size, lambda: photo, partial(reduced_grey, photo.pixels))


class Gap(NamedTuple):
    """A live source is back after so many seconds."""

    seconds: float


class Skipped(NamedTuple):
    """A file in a watched folder that is no photo."""

    cause: str


class Video:
    """`name` is what messages call it, since FFmpeg's own would hold a stream's password."""

    def __init__(self, address: str, name: str, is_file: bool) -> None:
        self._name = name
        # A file may be a playlist, which must not lead to the network.
        options = (
            {"protocol_whitelist": "file"} if is_file else {"rtsp_flags": "prefer_tcp", "analyzeduration": "500000"}
        )
        try:
            self._container: InputContainer = av.open(
                f"file:{address}" if is_file else address,
                options=options,
                timeout=None if is_file else TIMEOUT_SECONDS,
                metadata_errors="ignore",
            )
        except (av.FFmpegError, OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or "bad address"
            advice = "Is it a whole video?" if is_file else "Check the address, and that the camera is on."
            raise GreenflyError(f"{name}: it cannot be opened ({cause}). {advice}") from None
        if not self._container.streams.video:
            self.close()
            raise GreenflyError(f"{name}: it holds no video.")
        self._stream = self._container.streams.video[0]
        if self._stream.codec_context is None:
            self.close()
            raise GreenflyError(f"{name}: its video is in a format that cannot be decoded. Convert it to H.264.")
        self._stream.thread_type = "AUTO" if is_file else "SLICE"  # Decoding several frames at once would delay each.
        self._to_rgb, self._converting = VideoReformatter(), threading.Lock()  # Two threads at once would crash it.

    @property
    def has_an_end(self) -> bool:
        return bool(self._container.duration)

    def close(self) -> None:
        self._container.close()

    def frames(self) -> Iterator[Frame]:
        """All that can be decoded. If any could not, an error follows them."""
        stream, first, seconds, number, read_until, cause = self._stream, None, 0.0, 0, 0.0, ""
        usual = 1 / float(stream.average_rate or stream.guessed_rate or 25)
        for packet, cause_now in self._packets():
            cause = cause or cause_now
            if packet is not None and packet.stream is not stream:
                continue
            try:
                decoded = stream.codec_context.decode(packet)
            except av.FFmpegError as error:
                decoded, cause = [], cause or str(error.strerror)
            for frame in decoded:
                stamp = number * usual if frame.pts is None else float(frame.pts * (stream.time_base or 0))
                first = stamp if first is None else first
                if stamp - first < seconds - _RESTART_SECONDS:  # The sender began anew, and time must not stand still.
                    first = stamp - seconds - usual
                seconds = max(stamp - first, seconds)
                read_until = stamp + max(float(frame.duration * (stream.time_base or 0)), usual)
                yield self._frame(frame, number, seconds)
                number += 1
        if (due := self._stated_end()) > read_until + max(_END_SLACK, 3 * usual):
            cause = f"it should last {due:.1f} s"
        if cause or not number:
            raise GreenflyError(
                f"{self._name}: it is damaged or cut short ({cause or 'no frame can be read'}). "
                f"Its first {number:,} frames were counted. Copy it from the camera again."
            )

    def _packets(self) -> Iterator[tuple["av.Packet[av.VideoStream] | None", str]]:
        """Each with what is wrong, if anything. The last is None, which asks the decoder for what it holds back."""
        try:
            for packet in self._container.demux(self._stream):
                if packet.size:
                    yield packet, "a frame is incomplete" if packet.is_corrupt else ""
        except (av.FFmpegError, OSError) as error:
            yield None, str(error.strerror)
        else:
            yield None, ""

    def _stated_end(self) -> float:
        stream = self._stream
        if stream.duration and stream.time_base:
            return float((stream.duration + (stream.start_time or 0)) * stream.time_base)
        if tag := stream.metadata.get("DURATION"):  # Matroska's, as 00:01:02.5
            return sum(float(part) * 60**place for place, part in enumerate(reversed(tag.split(":"))))
        return 0.0

    def _frame(self, frame: av.VideoFrame, number: int, seconds: float) -> Frame:
        if frame.width * frame.height > MAX_FRAME_PIXELS:
            raise GreenflyError(f"{self._name}: its frames are over {MAX_FRAME_PIXELS // 10**6} megapixels. Reduce it.")
        orientation = _ORIENTATIONS.get(frame.rotation % 360, 1)

        @cache
        def photo() -> Photo:
            with self._converting:
                pixels = np.ascontiguousarray(self._to_rgb.reformat(frame, format="rgb24").to_ndarray(), np.uint8)
            return Photo(turn_upright(pixels, orientation), None, None, None)

        def grey(side: int) -> Pixels:
            plane = (frame if frame.format.name in _PLANAR else frame.reformat(format="gray")).planes[0]
            rows = np.asarray(plane, np.uint8).reshape(-1, plane.line_size)[: frame.height, : frame.width]
            return turn_upright(reduced(rows, side), orientation)

        size = (frame.height, frame.width) if orientation >= 5 else (frame.width, frame.height)
        return Frame(number, seconds, time.time(), size, photo, grey)


def reduced_grey(pixels: Pixels, side: int) -> Pixels:
    return np.asarray(cv2.cvtColor(reduced(pixels, side), cv2.COLOR_RGB2GRAY), np.uint8)
