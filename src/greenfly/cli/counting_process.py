"""Settings for a process that is ours alone, and counts."""

import sys

from greenfly.core.allocator import share_freed_memory


def start_counting_process() -> None:
    """Call this before OpenVINO is imported."""
    share_freed_memory()
    # OpenVINO does without its model converter, which would take a tenth of the start-up.
    sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]
