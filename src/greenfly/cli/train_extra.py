"""What every command that trains does first."""

from greenfly.core.allocator import share_freed_memory
from greenfly.core.extras import require_extra


def start_training_process() -> None:
    require_extra("train", "Training")

    share_freed_memory()

    import greenfly.train  # noqa: F401  (it sets torch up, so it comes before anything that imports torch)
