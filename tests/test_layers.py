"""Imports point downward only, and heavy libraries load only where they are needed."""

import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

import greenfly

PACKAGE = Path(greenfly.__file__).parent
LAYERS = [
    ("io",),
    ("core", "images"),
    ("data", "nn", "report"),
    ("detect", "evaluate"),
    ("train", "teach", "batch", "deploy"),
    ("monitor", "field", "study"),
    ("cli", "web"),
]
HEIGHT = {part: height for height, layer in enumerate(LAYERS) for part in layer}
TRAINING_LIBRARIES = {"torch", "torchvision", "timm", "nncf", "onnx", "onnxruntime", "safetensors"}
PARTS = sorted(path.parent.name for path in PACKAGE.glob("*/__init__.py"))


def imports_of(part):
    """Pairs of a file and a dotted name, imports inside functions included."""
    for path in (PACKAGE / part).rglob("*.py"):
        package = ".".join(path.relative_to(PACKAGE.parent).parent.parts)
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from ((path.name, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield from ((path.name, f"{module}.{alias.name}") for alias in node.names)


def parts_used_by(part):
    names = (name.split(".") for _, name in imports_of(part))
    return {words[1] for words in names if words[0] == "greenfly" and words[1:] and words[1] in PARTS} - {part}


def libraries_loaded_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "greenfly", *map(str, arguments)]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.split("|")[-1].strip().split(".")[0] for line in report.splitlines()}


@pytest.mark.parametrize("part", PARTS)
def test_imports_point_downward(part):
    assert part in HEIGHT, "give the new package a place in LAYERS"
    for used in parts_used_by(part):
        assert HEIGHT[used] <= HEIGHT[part], f"{part} imports {used}, which lies above it"
        assert part not in parts_used_by(used), f"{part} and {used} import each other"


@pytest.mark.parametrize("part", ["core", "io", "images", "detect", "batch", "evaluate", "field", "monitor"])
def test_the_counting_path_names_no_training_library(part):
    named = {(file, name) for file, name in imports_of(part) if name.split(".")[0] in TRAINING_LIBRARIES}
    assert named <= {("runtime.py", "onnxruntime")}  # which is loaded for --device cuda alone
    assert "nn" not in parts_used_by(part)


def test_counting_loads_no_training_library(tmp_path):
    loaded = libraries_loaded_by("count", "--sample", "--out", tmp_path)
    assert "openvino" in loaded
    assert not loaded & TRAINING_LIBRARIES


def test_help_loads_nothing_heavy():
    loaded = libraries_loaded_by("--help")
    assert "typer" in loaded
    assert not loaded & {"numpy", "openvino", "cv2", "PIL", "rich", *TRAINING_LIBRARIES}
