"""What an unfinished run has counted, so that the same command can go on from there."""

import json
import os
import sqlite3
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from greenfly.batch.output import JOURNAL
from greenfly.batch.scale import Scale
from greenfly.core.boxes import Boxes
from greenfly.core.result import Result
from greenfly.errors import GreenflyError
from greenfly.io.files import file_digest

_TABLES = """CREATE TABLE run (settings TEXT);
CREATE TABLE photos (path BLOB PRIMARY KEY, digest TEXT, pictures TEXT, record TEXT, counted TEXT, scale TEXT);"""


def counted_already(folder: Path, settings: str, photos: Sequence[Path]) -> set[Path]:
    if not _is_unfinished(folder, settings):
        return set()
    with closing(Journal(folder, settings, goes_on=True)) as journal:
        return set(filter(journal.has, photos))


def _is_unfinished(folder: Path, settings: str) -> bool:
    """Whether the last run here had these settings, and was stopped."""
    if (folder / JOURNAL).exists():
        with suppress(sqlite3.Error), closing(sqlite3.connect(folder / JOURNAL)) as journal:
            return bool(journal.execute("SELECT 1 FROM run WHERE settings = ?", (settings,)).fetchone())
    return False


class Journal:
    def __init__(self, folder: Path, settings: str, goes_on: bool) -> None:
        self._folder = folder
        if not goes_on:
            self._remove()
        self._connection = sqlite3.connect(folder / JOURNAL, isolation_level=None)
        # One process has the folder, so the log needs no shared memory, which a network drive would refuse.
        self._run("PRAGMA locking_mode = EXCLUSIVE")
        self._run("PRAGMA journal_mode = WAL")
        self._run("PRAGMA synchronous = NORMAL")
        if not goes_on:
            for table in _TABLES.splitlines():
                self._run(table)
            self._run("INSERT INTO run VALUES (?)", settings)

    def close(self) -> None:
        self._connection.close()

    def finish(self) -> None:
        self.close()
        self._remove()

    def has(self, photo: Path) -> bool:
        """Whether this very file was counted, and its pictures are there."""
        found = self._run("SELECT digest FROM photos WHERE path = ?", os.fsencode(photo)).fetchone()
        return (
            bool(found)
            and found[0] == file_digest(photo)
            and all(path.exists() for path in self.pictures(photo).values())
        )

    def pictures(self, photo: Path) -> dict[str, Path]:
        """The names that its pictures were given, by their folder."""
        found = self._run("SELECT pictures FROM photos WHERE path = ?", os.fsencode(photo)).fetchone()
        return {kind: self._folder / name for kind, name in json.loads(found[0]).items()} if found else {}

    def result(self, photo: Path) -> tuple[Result, Scale | None]:
        texts = self._run("SELECT record, counted, scale FROM photos WHERE path = ?", os.fsencode(photo)).fetchone()
        record, counted, scale = map(json.loads, texts)
        return Result.from_record(record, Boxes.of(*counted)), scale and Scale(**scale)

    def add(self, photo: Path, digest: str, result: Result, scale: Scale | None, pictures: dict[str, Path]) -> None:
        names = {kind: str(path.relative_to(self._folder)) for kind, path in pictures.items()}
        counted = [part.tolist() for part in vars(result.counted).values()]
        texts = map(json.dumps, (names, result.to_record(), counted, scale and vars(scale)))
        self._run("INSERT OR REPLACE INTO photos VALUES (?, ?, ?, ?, ?, ?)", os.fsencode(photo), digest, *texts)

    def _run(self, query: str, *values: object) -> sqlite3.Cursor:
        try:
            return self._connection.execute(query, values)
        except sqlite3.Error as error:
            raise GreenflyError(f"{self._folder / JOURNAL}: cannot be written ({error}). Is the disk full?") from error

    def _remove(self) -> None:
        for ending in ("", "-wal"):
            (self._folder / f"{JOURNAL}{ending}").unlink(missing_ok=True)
