"""Settings for glibc's allocator, whose defaults suit large arrays badly. They hold for the whole process."""

import ctypes
import platform

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -2, -3, -8


def keep_freed_memory() -> None:
    """glibc hands each large tensor back to the system, and every step then pays to fault its pages in again."""
    _set({_TRIM_THRESHOLD: 2**29, _TOP_PAD: 2**26, _MMAP_THRESHOLD: 2**25})


def share_freed_memory() -> None:
    """Otherwise each thread holds on to the most that it ever needed. Call this before any thread starts."""
    _set({_ARENA_MAX: 1})


def _set(settings: dict[int, int]) -> None:
    if platform.libc_ver()[0] == "glibc":
        for name, value in settings.items():
            ctypes.CDLL(None).mallopt(name, value)
