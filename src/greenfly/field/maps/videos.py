"""When a video file began, by its own tags."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import av

VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mts", ".m2ts", ".ts", ".mpg", ".mpeg", ".3gp", ".wmv", ".flv"),
    *(".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg"),
)


def recorded_start(file: Path) -> datetime | None:
    """None if it does not say, or is not there. The file's own date is no guide, since copying changes it."""
    if file.suffix.lower() not in VIDEO_SUFFIXES or not file.is_file():
        return None
    with (
        suppress(av.FFmpegError, OSError, ValueError, OverflowError),
        av.open(f"file:{file}", options={"protocol_whitelist": "file"}, metadata_errors="ignore") as video,
    ):
        tags = {name.lower(): value for name, value in video.metadata.items()}
        # Apple's tag outlives an export, which renews the other.
        moment = datetime.fromisoformat(tags.get("com.apple.quicktime.creationdate") or tags.get("creation_time", ""))
        if "com.android.version" in tags:  # Android stamps a recording as it ends.
            moment -= timedelta(seconds=(video.duration or 0) / av.time_base)
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return None
