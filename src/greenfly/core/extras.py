"""Libraries that only some commands need."""

import importlib.util

from greenfly.errors import GreenflyError

_LIBRARIES = {
    "train": ("torch", "torchvision", "timm", "nncf", "safetensors"),
    "parquet": ("pyarrow",),
    "ray": ("ray", "pyarrow", "pandas"),
}


def require_extra(extra: str, purpose: str) -> None:
    if not all(importlib.util.find_spec(name) for name in _LIBRARIES[extra]):
        raise GreenflyError(f"{purpose} needs the `{extra}` extra. In greenfly's folder, run: pip install '.[{extra}]'")
