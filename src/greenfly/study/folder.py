"""A study's folder, which holds the results of one set of photos and settings, and no other."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

from greenfly.core.sample import Dataset
from greenfly.errors import GreenflyError
from greenfly.images.find import OUTPUT_MARKER
from greenfly.io.files import cannot_write, write_atomically

RUNS = "runs"
_MANIFEST = "study.json"


def claim_folder(out: Path, dataset: Dataset, settings: Mapping[str, object]) -> None:
    """Take a new or empty folder for this study, or make sure that the study which is there is this one."""
    wanted = {"photos and labels": _digest(dataset)} | {name: repr(value) for name, value in settings.items()}
    manifest = out / _MANIFEST
    try:
        if manifest.exists():
            _refuse_other(manifest, wanted)
        elif out.exists() and any(out.iterdir()):
            raise GreenflyError(f"{out}: it holds other files, which are left alone. Choose a new folder.")
        else:
            write_atomically(manifest, json.dumps(wanted, indent=1).encode())
        (out / OUTPUT_MARKER).touch()  # or its pictures could be taken for the user's photos
    except OSError as error:
        raise cannot_write(out, error) from error


def _refuse_other(manifest: Path, wanted: dict[str, str]) -> None:
    try:
        stated = dict(json.loads(manifest.read_bytes()))
    except (TypeError, ValueError):
        raise GreenflyError(f"{manifest}: this is not a study's description. Choose a new folder.") from None
    if differing := [name for name in wanted if stated.get(name) != wanted[name]]:
        raise GreenflyError(
            f"{manifest.parent}: the study here differs in: {', '.join(differing)}. Results are never mixed. "
            "Repeat the command that began it, or choose another --out."
        )


def _digest(dataset: Dataset) -> str:
    digest = hashlib.sha256()
    for sample in dataset.samples:
        facts = (sample.digest, sample.boxes.labels.tolist(), sorted(sample.metadata.items()), sorted(sample.unsought))
        digest.update(repr(facts).encode() + sample.boxes.corners.tobytes())
    return digest.hexdigest()[:16]
