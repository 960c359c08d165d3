"""The app's one SQLite file: opening, migrations, transactions and backups."""

import os
import sqlite3
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from greenfly.errors import GreenflyError
from greenfly.web.migrations import APPLICATION, FORMAT, migrate

FILE_NAME = "greenfly.sqlite"

_WAIT_SECONDS = 60

Connection = sqlite3.Connection
Row = dict[str, Any]


class NotFoundError(GreenflyError):
    pass


class ConflictError(GreenflyError):
    """The request rests on a state that has changed since."""


@dataclass
class Joint:
    on_start: Callable[[Connection], None]
    ending: ExitStack
    connection: Connection | None = None
    """None until the first write."""


class Database:
    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE_NAME
        self._thread = threading.local()
        self._idle: list[Connection] = []
        self._writing = threading.Lock()  # SQLite's own wait is by sleeping, and so is unfair under load.
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with self.reading() as connection:
                self._migrate(connection)
        except (OSError, sqlite3.Error) as error:
            raise GreenflyError(
                f"{self.path}: it cannot be opened ({error}). Restore a backup, or change --store."
            ) from error

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        if (joint := self._joint) and joint.connection:
            yield joint.connection
            return
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = sqlite3.connect(self.path, _WAIT_SECONDS, isolation_level=None, check_same_thread=False)
            connection.row_factory = sqlite3.Row
            connection.execute("PRAGMA synchronous = FULL")
        try:
            yield connection
        finally:
            self._idle.append(connection)

    @contextmanager
    def writing(self, apart: bool = False) -> Iterator[Connection]:
        """All of the changes or none. Once it ends they are on the disk, or within `joining`, once that ends.

        One that is `apart` starts no joint transaction, which would keep others waiting through slow work after it.
        """
        joint = self._joint
        if joint is None or (apart and not joint.connection):
            with self._transaction() as connection:
                yield connection
            return
        if not joint.connection:
            joint.connection = joint.ending.enter_context(self._transaction())
            joint.on_start(joint.connection)
        yield joint.connection

    @contextmanager
    def joining(self, on_start: Callable[[Connection], None]) -> Iterator[Joint]:
        """This thread's writes are one transaction, from the first of them until this ends."""
        try:
            with ExitStack() as ending:
                self._thread.joint = Joint(on_start, ending)
                yield self._thread.joint
        finally:
            self._thread.joint = None

    def commit(self) -> None:
        """End this thread's joint transaction early."""
        if joint := self._joint:
            joint.connection = None
            joint.ending.close()

    @property
    def _joint(self) -> Joint | None:
        return getattr(self._thread, "joint", None)

    @contextmanager
    def _transaction(self) -> Iterator[Connection]:
        with self._writing, self.reading() as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    def rows(self, query: str, *values: object) -> list[Row]:
        with self.reading() as connection:
            return list(map(dict, connection.execute(query, values)))

    def sweep(self) -> None:
        """Write the file anew and empty its log, since deleted rows linger in both."""
        with self._writing, self.reading() as connection:
            connection.execute("VACUUM")
            if connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise ConflictError("The store is being read, so traces remain in its log. Try again.")

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _migrate(self, connection: Connection) -> None:
        version, application = (
            connection.execute(f"PRAGMA {n}").fetchone()[0] for n in ("user_version", "application_id")
        )
        if application != APPLICATION and connection.execute("SELECT 1 FROM sqlite_master").fetchone():
            raise GreenflyError(f"{self.path}: this is not a greenfly store, and is left alone. Change --store.")
        if version > FORMAT:
            raise GreenflyError(
                f"{self.path}: this store has format {version}, and this greenfly reads up to {FORMAT}. "
                "Upgrade greenfly."
            )
        connection.execute("PRAGMA journal_mode = WAL")
        if version < FORMAT:
            migrate(connection, version)


def insert(connection: Connection, table: str, row: Mapping[str, object], replace: bool = False) -> int:
    """The names are ours, never a user's."""
    verb = "REPLACE" if replace else "INSERT"
    query = f"{verb} INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
    return connection.execute(query, tuple(row.values())).lastrowid or 0


def back_up(folder: Path, target: Path) -> None:
    """One file with everything in it. The app may be running."""
    source, partial = folder / FILE_NAME, target.with_name(f".{os.urandom(8).hex()}.partial")
    if not source.is_file():
        raise GreenflyError(f"{source}: there is no store here. Give the same --store as to `greenfly serve`.")
    if target.exists():
        raise GreenflyError(f"{target}: it exists already, and is never overwritten. Choose a new name.")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(source, _WAIT_SECONDS)) as store, closing(sqlite3.connect(partial)) as copy:
            store.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")
        partial.replace(target)
    except (OSError, sqlite3.Error) as error:
        raise GreenflyError(f"{target}: the backup failed ({error}). Choose another place.") from error
    finally:
        if partial.exists():
            partial.unlink()
