"""What `watch --out` keeps of one source: an annotated video, a table, and a plot."""

from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from greenfly.core.boxes import Pixels
from greenfly.core.kinds import aphid_key, shown_labels, with_aphids
from greenfly.field.watch import FrameResult
from greenfly.images.draw import draw_overlay
from greenfly.images.pyramid import reduced
from greenfly.io.files import cannot_write, write_atomically
from greenfly.io.tables import CsvFile
from greenfly.report.plots import series_plot

LONGEST_SIDE = 1280
_MOST_POINTS = 2_000
_TICK = Fraction(1, 1000)
_FOLDER_SECONDS = 0.5  # For which each photo of a folder is shown.


class Recording(ExitStack):
    def __init__(self, folder: Path, suffix: str, labels: tuple[str, ...], is_folder: bool) -> None:
        super().__init__()
        self._video_path, self._is_folder = folder / f"annotated{suffix}.mp4", is_folder
        self._labels, self._followed = shown_labels(labels), aphid_key(labels) or labels[0]
        columns = ["frame", "time", "quality", *self._labels, *(f"{label} so far" for label in self._labels)]
        self._table = self.enter_context(CsvFile(folder / f"frames{suffix}.csv", columns))
        self._points: list[tuple[float, float, float]] = []
        self._stream: av.VideoStream | None = None
        self._frames, self._spacing, self._last_tick = 0, 1, -1
        self.callback(self._plot, folder / f"counts{suffix}.svg")

    def add(self, seen: FrameResult) -> None:
        result, frame, first = seen.result, seen.frame, self._followed
        now, total = with_aphids(result.counts) if result.quality == "ok" else {}, with_aphids(seen.total)
        counts = [each.get(label) for each in (now, total) for label in self._labels]
        self._table.append([[frame.number, round(frame.time, 4), result.quality, *counts]])
        if self._frames % self._spacing == 0:
            self._points.append((frame.time, now.get(first, np.nan), total[first]))
        if len(self._points) > _MOST_POINTS:  # Every other point goes, so that memory stays flat.
            self._points, self._spacing = self._points[::2], 2 * self._spacing
        small = reduced(frame.photo().pixels, LONGEST_SIDE)
        boxes = result.counted.with_corners(result.counted.corners * small.shape[1] / result.width)
        note = f"{first} so far: {total[first]:,}" if result.quality == "ok" else f"Not counted: {result.quality}"
        seconds = self._frames * _FOLDER_SECONDS if self._is_folder else frame.time
        try:
            self._write(draw_overlay(small, boxes, result.counts, note), seconds)
        except (av.FFmpegError, OSError) as error:
            raise cannot_write(self._video_path, error) from error  # type: ignore[arg-type]  # FFmpeg's have `strerror`
        self._frames += 1

    def _write(self, picture: Pixels, seconds: float) -> None:
        stream = self._stream or self._open(picture)
        fit = min(stream.width / picture.shape[1], stream.height / picture.shape[0])
        if picture.shape[:2] != (stream.height, stream.width):
            picture = np.asarray(
                cv2.warpAffine(picture, np.eye(2, 3) * (1 if 1 <= fit < 1.01 else fit), (stream.width, stream.height)),
                np.uint8,
            )
        frame = av.VideoFrame.from_ndarray(picture, "rgb24")
        frame.pts = self._last_tick = max(round(seconds / _TICK), self._last_tick + 1)
        frame.time_base = _TICK
        self._container.mux(stream.encode(frame))

    def _open(self, picture: Pixels) -> av.VideoStream:
        # In short fragments, with nothing held back, so that a run that is killed leaves a video that plays.
        options = {"movflags": "frag_keyframe+empty_moov", "frag_duration": "100000", "flush_packets": "1"}
        self._container = self.enter_context(av.open(f"file:{self._video_path}", "w", options=options))
        encoding = {"preset": "ultrafast", "tune": "zerolatency", "crf": "24", "g": "60"}
        stream = self._stream = self._container.add_stream("h264", 30, encoding)
        stream.height, stream.width = (side + side % 2 for side in picture.shape[:2])
        stream.codec_context.time_base = _TICK
        self.callback(lambda: self._container.mux(stream.encode(None)))
        return stream

    def _plot(self, path: Path) -> None:
        if self._points:
            times, counts, totals = np.array(self._points).T
            lines = {"in the frame": counts, "distinct so far": totals}
            write_atomically(path, series_plot("Seconds", self._followed, times, lines).encode())
