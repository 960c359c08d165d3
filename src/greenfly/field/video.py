"""Frames, and decoding them from a video file or a network stream, upright and with their true times."""

import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import TYPE_CHECKING, NamedTuple, Protocol

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from greenfly.core.boxes import Pixels
from greenfly.errors import GreenflyError
from greenfly.field.freshness import Freshness
from greenfly.images.hdr import HLG, PQ, tone_mapped
from greenfly.images.pyramid import reduced
from greenfly.images.read import Photo, turn_upright

if TYPE_CHECKING:
    from av.container import InputContainer

MAX_FRAME_PIXELS = 40_000_000
TIMEOUT_SECONDS = 5.0

# From a display matrix's a, b, c and d, which take (x, y) to (ax + cy, bx + dy), to EXIF's numbers.
_ORIENTATIONS = {
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}
_NO_TIMESTAMPS = 0x80  # Among a format's flags.
_HAS_TIMES = {"mpjpeg": False, "jpeg_pipe": False, "m4v": True}  # Whatever FFmpeg's flags say.
_NOMINAL_RATE = 25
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
    """Seconds since 1970, by this computer's clock. Any time that a live frame spent in a queue comes after it."""
    size: tuple[int, int]
    """Upright width and height."""
    photo: Callable[[], Photo]
    grey: Callable[[int], Pixels]
    """Upright, and at most so long."""
    is_timed: bool = True
    """False where nobody has stated the frame rate, so that `time` only keeps the order."""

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


class Readable(Protocol):
    def read(self, size: int) -> bytes: ...


class Video:
    """`name` is what messages call it, since FFmpeg's own would hold a stream's password.

    `fps` takes the place of a recording's own times.
    """

    def __init__(self, address: str | Readable, name: str, is_file: bool, fps: float | None = None) -> None:
        self._name, self._freshness = name, Freshness()
        # A file may be a playlist, which must not lead to the network.
        options = (
            {"protocol_whitelist": "file"} if is_file else {"rtsp_flags": "prefer_tcp", "analyzeduration": "500000"}
        )
        try:
            self._container: InputContainer = av.open(
                f"file:{address}" if is_file else address,
                "r",
                format=None if isinstance(address, str) else "mjpeg",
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
        form = self._container.format
        self._is_raw = not _HAS_TIMES.get(form.name, not form.flags & _NO_TIMESTAMPS)
        has_an_end = self._container.duration or (self._is_raw and (self._container.size or 0) > 0)
        self.is_live = not (is_file or has_an_end)
        # The rate that FFmpeg gives a raw stream is 25 whatever it is. Only the codec's own header may know.
        stated = self._stream.codec_context.framerate if self._is_raw else None
        self._rate = None if self.is_live else fps or stated
        self.is_timed = self.is_live or not self._is_raw or bool(self._rate)

    def close(self) -> None:
        self._container.close()

    def frames(self) -> Iterator[Frame]:
        """All that can be decoded. If any could not, an error follows them."""
        stream, first, seconds, number, read_until, cause = self._stream, None, 0.0, 0, 0.0, ""
        usual = 1 / float(stream.average_rate or stream.guessed_rate or _NOMINAL_RATE)
        rotation, orientation, began = None, 1, None
        for packet, cause_now in self._packets():
            cause = cause or cause_now
            if packet is not None and packet.stream is not stream:
                continue
            try:
                decoded = stream.codec_context.decode(packet)
            except av.FFmpegError as error:
                decoded, cause = [], cause or str(error.strerror)
            for frame in decoded:
                has_stamp = frame.pts is not None and not self._is_raw
                stamp = float((frame.pts or 0) * (stream.time_base or 0)) if has_stamp else number * usual
                first = stamp if first is None else first
                if stamp - first < seconds - _RESTART_SECONDS:  # The sender began anew, and time must not stand still.
                    first = stamp - seconds - usual
                    self._freshness.restart()
                seconds = max(stamp - first, seconds)
                read_until = stamp + max(float(frame.duration * (stream.time_base or 0)), usual)
                moment, age = number / float(self._rate) if self._rate else seconds, 0.0
                if self.is_live:
                    age = self._freshness.age(seconds if has_stamp else None, stream.codec_context.reorder_depth)
                    if not has_stamp:
                        began = began or time.monotonic() - age
                        moment = max(time.monotonic() - age - began, 0)
                if frame.rotation != rotation:  # Reading side data ties a frame in a cycle, so it is done seldom.
                    rotation, orientation = frame.rotation, _orientation(frame)
                yield self._frame(frame, number, moment, time.time() - age, orientation)
                number += 1
            if self.is_live and number and self._freshness.stays_behind:
                return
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
            asked = time.monotonic()
            for packet in self._container.demux(self._stream):
                if packet.size:
                    self._freshness.note_packet(time.monotonic() - asked)
                    yield packet, "a frame is incomplete" if packet.is_corrupt else ""
                    asked = time.monotonic()
        except (av.FFmpegError, OSError) as error:
            # FFmpeg takes the last boundary of a whole multipart file for damage.
            yield None, "" if self._container.format.name == "mpjpeg" else str(error.strerror)
        else:
            yield None, ""

    def _stated_end(self) -> float:
        stream = self._stream
        if self._is_raw:
            return 0.0
        if stream.duration and stream.time_base:
            return float((stream.duration + (stream.start_time or 0)) * stream.time_base)
        if tag := stream.metadata.get("DURATION"):  # Matroska's, as 00:01:02.5
            return sum(float(part) * 60**place for place, part in enumerate(reversed(tag.split(":"))))
        return 0.0

    def _frame(self, frame: av.VideoFrame, number: int, seconds: float, arrived: float, orientation: int) -> Frame:
        if frame.width * frame.height > MAX_FRAME_PIXELS:
            raise GreenflyError(f"{self._name}: its frames are over {MAX_FRAME_PIXELS // 10**6} megapixels. Reduce it.")
        codec = self._stream.codec_context
        curve, primaries = codec.color_trc, codec.color_primaries

        @cache
        def photo() -> Photo:
            is_hdr = curve in (HLG, PQ)
            with self._converting:
                rgb = self._to_rgb.reformat(frame, format="rgb48le" if is_hdr else "rgb24").to_ndarray()
            if is_hdr:
                rgb = tone_mapped(np.asarray(rgb, np.uint16), curve, primaries)
            pixels = np.ascontiguousarray(rgb, np.uint8)
            return Photo(turn_upright(pixels, orientation), None, None, None)

        def grey(side: int) -> Pixels:
            plane = (frame if frame.format.name in _PLANAR else frame.reformat(format="gray")).planes[0]
            rows = np.asarray(plane, np.uint8).reshape(-1, plane.line_size)[: frame.height, : frame.width]
            return turn_upright(reduced(rows, side), orientation)

        size = (frame.height, frame.width) if orientation >= 5 else (frame.width, frame.height)
        return Frame(number, seconds, arrived, size, photo, grey, self.is_timed)


def _orientation(frame: av.VideoFrame) -> int:
    """The angle alone would take a mirror for a half turn."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return 1
    turn = np.frombuffer(bytes(matrix), np.int32)[[0, 1, 3, 4]].astype(float)
    a, b, c, d = (np.sign(turn) * (np.abs(turn) > np.abs(turn).max() / 10)).astype(int).tolist()
    return _ORIENTATIONS.get((a, b, c, d), 1)


def reduced_grey(pixels: Pixels, side: int) -> Pixels:
    return np.asarray(cv2.cvtColor(reduced(pixels, side), cv2.COLOR_RGB2GRAY), np.uint8)
