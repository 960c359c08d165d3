"""Giving a place another name, which may be that of another place."""

from greenfly.web.database import Connection, Database, insert
from greenfly.web.loggers import move_loggers
from greenfly.web.store.lessons import move_lessons
from greenfly.web.store.places import NO_SETTINGS, Places
from greenfly.web.trials import move_plots

_LONGEST_NAME = 120
_THRESHOLD, _BOARD = ("rule", "threshold", "threshold_unit"), ("board_width", "board_height")


def known_places(database: Database) -> list[str]:
    """Also those that have no count."""
    query = """SELECT place FROM photos WHERE deleted = 0 UNION SELECT place FROM events WHERE deleted = 0
    UNION SELECT place FROM loggers WHERE deleted = 0 UNION SELECT place FROM examples"""
    return [row["place"] for row in database.rows(query)]


def rename_place(database: Database, place: str, to: str) -> None:
    with database.writing() as connection:
        _keep_units_apart(connection, place, to)
        _move_settings(connection, Places(database), place, to)
        # One spray that was logged under both names is still one.
        query = """UPDATE events SET deleted = 1 WHERE place = ? AND (day, action, unit) IN
        (SELECT day, action, unit FROM events WHERE place = ? AND deleted = 0)"""
        connection.execute(query, (place, to))
        connection.execute("UPDATE events SET place = ? WHERE place = ?", (to, place))
        connection.execute("UPDATE photos SET place = ?, revision = revision + 1 WHERE place = ?", (to, place))
        connection.execute("UPDATE draws SET place = ? WHERE place = ?", (to, place))
        for move in (move_lessons, move_loggers, move_plots):
            move(connection, place, to)


def _keep_units_apart(connection: Connection, place: str, to: str) -> None:
    """Two leaves that were both `1` on one day must not be added up. A name that never clashes is one unit's."""
    query = "SELECT DISTINCT unit, day, kind FROM photos WHERE deleted = 0 AND place = ? AND unit != ''"
    own, others = (connection.execute(query, (name,)).fetchall() for name in (place, to))
    taken = {(unit.casefold(), day, kind) for unit, day, kind in others}
    spellings = {unit.casefold(): unit for unit, _, _ in others}
    names = {unit: spellings.get(unit.casefold(), unit) for unit, _, _ in own}
    names |= {unit: f"{unit} ({place})"[:_LONGEST_NAME] for unit, *when in own if (unit.casefold(), *when) in taken}
    changed = {old: new for old, new in names.items() if old != new}
    for table in ("photos", "events"):
        rows = connection.execute(f"SELECT id, unit FROM {table} WHERE place = ?", (place,)).fetchall()
        changes = [(changed[unit], number) for number, unit in rows if unit in changed]
        connection.executemany(f"UPDATE {table} SET unit = ? WHERE id = ?", changes)


def _move_settings(connection: Connection, places: Places, place: str, to: str) -> None:
    """What is set for a place that stays goes first."""
    moved, settings = places.settings(place), places.settings(to)
    for keys in (_THRESHOLD, _BOARD):
        if all(settings[key] == NO_SETTINGS[key] for key in keys[:2]):
            settings |= {key: moved[key] for key in keys}
    connection.execute("DELETE FROM places WHERE name = ?", (place,))
    insert(connection, "places", {"name": to} | settings, replace=True)
