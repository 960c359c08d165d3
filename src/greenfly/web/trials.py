"""The trials that are set up in the app's store, and which counts belong to them."""

import json
from collections.abc import Sequence
from datetime import date
from typing import Any

from greenfly.errors import GreenflyError
from greenfly.monitor.efficacy import Outcome, outcome_of
from greenfly.monitor.records import Event, Record
from greenfly.monitor.trials import Entry, trials_in
from greenfly.web.database import ConflictError, Connection, Database, NotFoundError, insert

Setup = dict[str, Any]


class Trials:
    def __init__(self, database: Database) -> None:
        self._database = database

    def listed(self) -> list[Setup]:
        query = "SELECT id, name, control, treated, first, last, plots, revision FROM trials WHERE NOT deleted"
        return [row | {"plots": json.loads(row["plots"])} for row in self._database.rows(f"{query} ORDER BY id DESC")]

    def save(self, setup: Setup, number: int | None = None, revision: int = 0) -> int:
        """A new one, or trial `number` if it is still at `revision`."""
        with self._database.writing() as connection:
            others = {row["id"]: row for row in self.listed()}
            if number is not None and others.pop(number, {}).get("revision") != revision:
                raise ConflictError("This trial was changed elsewhere, so this change was not saved. Load it again.")
            if any(row["name"].casefold() == setup["name"].casefold() for row in others.values()):
                raise GreenflyError(f"There is a trial called {setup['name']} already. Choose another name.")
            row = setup | {"id": number, "plots": json.dumps(setup["plots"]), "revision": revision + 1}
            return insert(connection, "trials", row, replace=True)

    def mark(self, number: int, deleted: bool) -> None:
        with self._database.writing() as connection:
            if not connection.execute("UPDATE trials SET deleted = ? WHERE id = ?", (deleted, number)).rowcount:
                raise NotFoundError(f"There is no trial {number}.")

    def outcomes(self, records: Sequence[Record], events: Sequence[Event]) -> list[tuple[int | None, Outcome]]:
        """Each with its trial's id. Counts that name a treatment and are in no trial come last, with None."""
        setups = self.listed()
        places = {record.place for record in records if record.treatment}.union(*(each["plots"] for each in setups))
        records = [record for record in records if record.place in places] if places else []
        found: list[tuple[int | None, Outcome]] = []
        loose = records
        for setup in setups:
            plots, treated = setup["plots"], setup["treated"] and date.fromisoformat(setup["treated"])
            own = [each for each in records if each.place in plots and holds(setup, each.place, each.day.isoformat())]
            entries = (Entry(r._replace(treatment=plots[r.place]) if plots[r.place] else r, setup["name"]) for r in own)
            found += [
                (setup["id"], outcome_of(each)) for each in trials_in(entries, events, [setup["control"]], treated)
            ]
            taken = set(map(id, own))
            loose = [record for record in loose if id(record) not in taken]
        return found + [(None, outcome_of(each)) for each in trials_in(map(Entry, loose), events)]


def move_plots(connection: Connection, place: str, to: str) -> None:
    for number, name, text, deleted in connection.execute("SELECT id, name, plots, deleted FROM trials").fetchall():
        if place not in (plots := json.loads(text)):
            continue
        if plots.get(to, plots[place]) != plots[place] and not deleted:
            raise GreenflyError(f"{place} and {to} have different treatments in {name}. Change that trial first.")
        moved = {to if each == place else each: treatment for each, treatment in plots.items()}
        query = "UPDATE trials SET plots = ?, revision = revision + 1 WHERE id = ?"
        connection.execute(query, (json.dumps(moved), number))


def holds(setup: Setup, place: str, day: str) -> bool:
    return place in setup["plots"] and (setup["first"] or day) <= day <= (setup["last"] or day)
