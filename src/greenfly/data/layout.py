"""The files of a data set, what its folders' names say about them, and which photo each label file means."""

import os
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path

from greenfly.core.sample import Fault
from greenfly.errors import GreenflyError
from greenfly.images.find import OUTPUT_MARKER, PHOTO_SUFFIXES, SYSTEM_FOLDERS
from greenfly.io.documents import MALFORMED, read_text, read_yaml, reading
from greenfly.io.text import tidy_name

SIDECAR = "greenfly.json"
METADATA = "metadata.csv"
CLASS_LIST = "classes.txt"
CLASS_LISTS = (CLASS_LIST, "classes.names", "obj.names", "_darknet.labels", "class_names.txt")
LABELMAP = "labelmap.txt"
LEGENDS = (LABELMAP, "_classes.csv")
TEST_LIST = "test.txt"
YAML_SUFFIXES = (".yaml", ".yml")
PART_NAMES = {"test": "test", "val": "val", "valid": "val", "validation": "val", "train": "train"}
"""What folders call the parts of a split, the most guarded first."""

Place = tuple[str, ...]

_ROLE = re.compile(
    r"(jpeg|png|detseg)?images?|imgs?|photos?|labels?|annotations?|anns?|xmls?|masks?|segmentationclass", re.IGNORECASE
)
_UPLOAD_PREFIX = re.compile(r"[0-9a-f]{8}(-|__)")
_SETTINGS = (SIDECAR, METADATA, TEST_LIST, *CLASS_LISTS, *LEGENDS)
_INHERITED = ("data.yaml", "dataset.yaml", CLASS_LIST, "obj.names", *LEGENDS, SIDECAR, METADATA)


@dataclass
class Layout:
    """`root` holds all the files; `wanted` is the part of it that was asked for, such as images/val."""

    root: Path
    wanted: Path
    description: Path | None = None
    """A data.yaml that was named in place of a folder."""
    pictures: list[Path] = field(default_factory=list)
    label_files: list[Path] = field(default_factory=list)
    settings: list[Path] = field(default_factory=list)
    """Files that speak for a folder and all below it: class lists, lists of test photos, metadata."""
    faults: list[Fault] = field(default_factory=list)

    def folder_ruled_by(self, file: Path) -> Path:
        """A file above the root speaks for the root's parent, so that any in the root itself comes first."""
        if file == self.description:
            return self.root
        return file.parent if is_within(file.parent, self.root) else self.root.parent

    def add(self, files: Iterable[Path], label_suffixes: Container[str]) -> None:
        for file in files:
            suffix = file.suffix.lower()
            if suffix in PHOTO_SUFFIXES:
                self.pictures.append(file)
            elif suffix in YAML_SUFFIXES or (file.name.lower() in _SETTINGS and not _labels_a_photo_called_test(file)):
                self.settings.append(file)
            elif suffix in label_suffixes:
                self.label_files.append(file)


def survey(path: Path, label_suffixes: Container[str]) -> Layout:
    """List a folder, or the folder of a label file. Photos and labels that are kept apart find each other."""
    if not path.exists():
        raise GreenflyError(f"{path}: there is no such file or folder. Check the path.")
    if (path if path.is_dir() else path.parent).name in ("", ".."):  # the folder's real name may matter
        path = Path(os.path.normpath(path.absolute()))
    if path.is_file() and path.suffix.lower() in YAML_SUFFIXES:
        folder = _described_folder(path)
        layout = Layout(folder, folder, path)
    else:
        folder = path if path.is_dir() else path.parent
        layout = Layout(folder, path)
    seen: set[str] = set()
    layout.add(_walk(folder, seen, layout.faults), label_suffixes)
    if (shared := _folder_above_role(folder)) and _lacks_photos_or_labels(layout, folder):
        layout.root = shared
        stems = " ".join(file.stem.lower() for file in layout.label_files)
        for beside in sorted(shared.iterdir()):
            if beside.is_dir() and (is_role(beside.name) or beside.name.lower() in f"imagesets {stems}"):
                layout.add(_walk(beside, seen, layout.faults), label_suffixes)
        layout.settings += _inherited_settings(shared)
    if layout.root.name:
        layout.settings += _inherited_settings(layout.root.parent)
    if layout.description is not None:
        others = [file for file in layout.settings if file.suffix.lower() not in YAML_SUFFIXES]
        layout.settings = [layout.description, *others]
    return layout


class PhotoIndex:
    """Label files travel between computers, so the paths in them are only hints."""

    def __init__(self, root: Path, photos: Iterable[Path]) -> None:
        self._root = root
        self._by_place: dict[Place, dict[str, list[Path]]] = {}
        self._by_stem: dict[str, list[Path]] = {}
        for photo in photos:
            key = stem_key(photo.name)
            self._by_place.setdefault(self.place(photo), {}).setdefault(key, []).append(photo)
            self._by_stem.setdefault(key, []).append(photo)

    def __contains__(self, name: str) -> bool:
        return bool(self._keys(name))

    def _keys(self, name: str) -> list[str]:
        """Label Studio renames what is uploaded: `leaf 7 (2).jpg` becomes `0f6142fb-leaf_7_2.jpg`."""
        if (key := stem_key(name)) in self._by_stem:
            return [key]
        prefix = _UPLOAD_PREFIX.match(key)
        return self._keys_as_uploaded.get(_as_uploaded(key[prefix.end() :]), []) if prefix else []

    @cached_property
    def _keys_as_uploaded(self) -> dict[str, list[str]]:
        keys: dict[str, list[str]] = {}
        for key in self._by_stem:
            keys.setdefault(_as_uploaded(key), []).append(key)
        return keys

    def place(self, file: Path) -> Place:
        return place_of(folders_below(self._root, file))

    def find(self, file: Path, stated: str, hint: str = "") -> Path | None:
        """The photo that `file` calls `stated`. `hint` is a second name for it, which settles ties."""
        *folders, name = re.split(r"[\\/]+", stated)
        keys, own = self._keys(name), self.place(file)
        tail = place_of(tuple(folder for folder in folders if folder not in ("", ".", "..")))
        tried = [start + tail[cut:] for cut in range(len(tail)) for start in (own, ())] + [own]
        # Where the expected folder holds photos, a namesake in some other folder is not the one that was labelled.
        place = next((place for place in tried if place in self._by_place), ())
        found = [photo for key in keys for photo in self._by_place.get(place, {}).get(key, ())] or [
            photo for key in keys for photo in self._by_stem[key] if self.place(photo)[: len(place)] == place
        ]
        if len(found) > 1:
            return self._closest(found, file, folders, (name, re.split(r"[\\/]", hint)[-1]))
        return found[0] if found else None

    def _closest(self, photos: list[Path], file: Path, folders: Sequence[str], names: Sequence[str]) -> Path:
        words = {*map(folded, (*folders_below(self._root, file), *folders)), *re.split(r"[_.]", folded(file.stem))}

        def closeness(photo: Path) -> tuple[int, bool, bool, bool]:
            shared = len(words.intersection(map(folded, folders_below(self._root, photo))))
            return shared, photo.name in names, folded(photo.name) in map(folded, names), photo.stem in names

        first, second, *_ = sorted(photos, key=closeness, reverse=True)
        if closeness(first) == closeness(second):
            raise GreenflyError(f"{file}: `{names[0]}` could be {first} or {second}. Rename or move one of them.")
        return first


def folded(name: str) -> str:
    """Windows ignores case, macOS spells accents in its own way, and pasted names bring odd spaces."""
    return tidy_name(name).casefold()


def stem_key(name: str) -> str:
    """`Leaf.1.JPG` and `leaf.1` both give `leaf.1`."""
    stem, dot, suffix = (key := folded(name)).rpartition(".")
    return stem.rstrip() if dot + suffix in PHOTO_SUFFIXES else key


def is_role(folder_name: str) -> bool:
    """Whether a folder's name tells only what kind of file it holds, as `images` and `Annotations` do."""
    return bool(_ROLE.fullmatch(folder_name))


@lru_cache(maxsize=4096)
def place_of(folders: tuple[str, ...]) -> Place:
    """What a photo's folder and its labels' folder share: images/train and labels/train both give (train,)."""
    return tuple(name for name in folders if not is_role(name))


def is_within(path: Path, folder: Path) -> bool:
    """`Path.is_relative_to`, many times faster, and with `..` outside."""
    depth = len(folder.parts)
    return path.parts[:depth] == folder.parts and ".." not in path.parts[depth:]


def folders_below(root: Path, file: Path) -> tuple[str, ...]:
    return file.parts[len(root.parts) : -1]


def _as_uploaded(name: str) -> str:
    return re.sub(r"[^-\w.]", "", name.replace(" ", "_"))


def _walk(top: Path, seen: set[str], faults: list[Fault]) -> Iterator[Path]:
    def report(error: OSError) -> None:
        faults.append(Fault(Path(error.filename), "unreadable", f"this folder cannot be listed ({error.strerror})."))

    for name, folders, files in os.walk(top, onerror=report, followlinks=True):
        real, folder = os.path.realpath(name), Path(name)
        if real in seen or (OUTPUT_MARKER in files and SIDECAR not in files):
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(sub for sub in folders if not sub.startswith(".") and sub.lower() not in SYSTEM_FOLDERS)
        yield from (folder / file for file in sorted(files) if not file.startswith("."))


def _labels_a_photo_called_test(file: Path) -> bool:
    if file.name.lower() != TEST_LIST or not file.is_file():
        return False
    with reading(file, "Save it as plain text."):
        return bool(re.match(r"\s*(\d+( +[\d.,]+){4}|\Z)", read_text(file)))


def _lacks_photos_or_labels(layout: Layout, folder: Path) -> bool:
    holds_masks = any("mask" in name.lower() for name in folder.absolute().parts[-2:])
    return holds_masks or not (layout.pictures and layout.label_files)


def _folder_above_role(folder: Path) -> Path | None:
    """`set` for set/labels and for set/images/val."""
    return next((above.parent for above in (folder, folder.parent) if is_role(above.name)), None)


def _inherited_settings(folder: Path) -> list[Path]:
    return [folder / name for name in _INHERITED if (folder / name).is_file()]


def _described_folder(description: Path) -> Path:
    """Where a data.yaml's `path` leads. Often that is on another computer, and the photos lie beside the file."""
    try:
        folder = Path(os.path.normpath(description.parent / read_yaml(description)["path"]))
    except MALFORMED:
        return description.parent
    return folder if folder.is_dir() else description.parent
