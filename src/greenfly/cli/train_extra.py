"""What every command that trains does first."""

import importlib.util

from greenfly.core.errors import GreenflyError

_EXTRA = ("torch", "torchvision", "timm", "nncf", "onnx", "onnxruntime", "safetensors")


def start_training_process() -> None:
    if not all(importlib.util.find_spec(name) for name in _EXTRA):
        raise GreenflyError("Training needs the `train` extra. In greenfly's folder, run: pip install '.[train]'")

    from greenfly.core.allocator import share_freed_memory

    share_freed_memory()

    import greenfly.train  # noqa: F401  (it sets torch up, so it comes before anything that imports torch)
