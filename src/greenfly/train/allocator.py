"""Keeping freed memory at hand while training."""

import ctypes
import platform

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3


def keep_freed_memory() -> None:
    """glibc hands each large tensor back to the system, and every step then pays to fault its pages in again."""
    if platform.libc_ver()[0] == "glibc":
        library = ctypes.CDLL(None)
        library.mallopt(_TRIM_THRESHOLD, 2**29)
        library.mallopt(_TOP_PAD, 2**26)
        library.mallopt(_MMAP_THRESHOLD, 2**25)
