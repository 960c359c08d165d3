"""Settings that hold for a whole process, and so are made only in one that is ours alone."""

import ctypes
import platform
import sys

from greenfly.core.extras import require_extra

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -2, -3, -8


def start_counting_process() -> None:
    """Call this before OpenVINO is imported, and before any thread starts."""
    # With an arena each, every thread holds on to the most that it ever needed.
    _tune_malloc({_ARENA_MAX: 1})
    # OpenVINO does without its model converter, which would take a tenth of the start-up.
    sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]


def start_training_process() -> None:
    require_extra("train", "Training")
    # glibc would hand each large tensor back to the system, and every step would pay to fault its pages in again.
    _tune_malloc({_ARENA_MAX: 1, _TRIM_THRESHOLD: 2**29, _TOP_PAD: 2**26, _MMAP_THRESHOLD: 2**25})

    import greenfly.train  # noqa: F401  (it sets torch up, so it comes before anything that imports torch)


def _tune_malloc(settings: dict[int, int]) -> None:
    if platform.libc_ver()[0] == "glibc":
        for name, value in settings.items():
            ctypes.CDLL(None).mallopt(name, value)
