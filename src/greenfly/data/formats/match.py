"""Which photo a label file means. Label files travel between computers, so the paths in them are only hints."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

from greenfly.data.formats.layout import Place, folders_below, place_of
from greenfly.errors import GreenflyError
from greenfly.images.find import PHOTO_SUFFIXES


def folded(name: str) -> str:
    """Windows ignores case, and macOS spells accents in its own way."""
    return unicodedata.normalize("NFC", name).casefold()


def stem_key(name: str) -> str:
    """`Leaf.1.JPG` and `leaf.1` both give `leaf.1`."""
    stem, dot, suffix = (key := folded(name)).rpartition(".")
    return stem if dot + suffix in PHOTO_SUFFIXES else key


class PhotoIndex:
    def __init__(self, root: Path, photos: Iterable[Path]) -> None:
        self._root = root
        self._by_place: dict[Place, dict[str, list[Path]]] = {}
        self._by_stem: dict[str, list[Path]] = {}
        for photo in photos:
            key = stem_key(photo.name)
            self._by_place.setdefault(self.place(photo), {}).setdefault(key, []).append(photo)
            self._by_stem.setdefault(key, []).append(photo)

    def __contains__(self, name: str) -> bool:
        return stem_key(name) in self._by_stem

    def place(self, file: Path) -> Place:
        return place_of(folders_below(self._root, file))

    def find(self, file: Path, stated: str, hint: str = "") -> Path | None:
        """The photo that `file` calls `stated`. `hint` is a second name for it, which settles ties."""
        *folders, name = re.split(r"[\\/]+", stated)
        key, own = stem_key(name), self.place(file)
        tail = place_of(tuple(folder for folder in folders if folder not in ("", ".", "..")))
        tried = [start + tail[cut:] for cut in range(len(tail)) for start in (own, ())] + [own]
        # Where the expected folder holds photos, a namesake in some other folder is not the one that was labelled.
        place = next((place for place in tried if place in self._by_place), ())
        found = self._by_place.get(place, {}).get(key) or [
            photo for photo in self._by_stem.get(key, ()) if self.place(photo)[: len(place)] == place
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
