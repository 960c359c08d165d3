"""Trends and decisions, and what they rest on: events, thresholds and loggers."""

from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Query
from fastapi.responses import JSONResponse, Response

from greenfly.monitor.climate import BASE
from greenfly.monitor.front_page import Picture, front_page
from greenfly.monitor.records import Record
from greenfly.monitor.rules import rule_named
from greenfly.monitor.tags import is_alike
from greenfly.monitor.trend import Settings, Trend, trends
from greenfly.monitor.trend_report import heat_note, trend_chart
from greenfly.web.database import Row
from greenfly.web.routes.inputs import App, NewEvent, NewSettings, Number, PlaceName
from greenfly.web.service import Service

router = APIRouter()


@router.get("/places")
def list_places(app: App) -> list[str]:
    return app.places.names()


@router.get("/trends")
def all_trends(app: App) -> Response:
    """Each place's figures and decision, and the efficacy of each treatment."""
    records = app.places.records()
    found = _trends(app, records)
    compared = [effect for _, each in app.trials.outcomes(records, app.places.events()) for effect in each.effects]
    return JSONResponse(
        {
            "places": [each.summary() for each in found],
            "efficacy": [each.to_record() for each in compared],
            "front_page": _front_page(app, found) if found else None,
        }
    )


@router.get("/trend")
def one_trend(place: PlaceName, app: App, width: Annotated[int, Query(ge=240, le=4000)] = 640) -> Response:
    """One place in full, with a chart of this width for each kind of unit."""
    # Some of its counts may be filed under a mistyped name.
    records = [each for name in app.places.names() if is_alike(name, place) for each in app.places.records(name)]
    found, climate = [each for each in _trends(app, records) if each.series.place == place], app.loggers.climate(place)
    return JSONResponse(
        {
            "trends": [each.to_record() | {"chart": trend_chart(each, climate, width)} for each in found],
            "events": [row for row in app.places.event_rows() if row["place"] == place],
            "settings": app.places.settings(place),
            "heat": "".join(heat_note(climate, BASE)),
        }
    )


@router.get("/rules")
def list_rules(app: App) -> Response:
    return JSONResponse([rule.model_dump() | {"wording": rule.wording} for rule in app.rules.values()])


@router.put("/settings", status_code=204)
def set_settings(settings: NewSettings, app: App) -> None:
    if settings.rule:
        rule_named(settings.rule, app.rules)
    earlier = settings.earlier.columns() if settings.earlier else None
    place = app.places.spelled(settings.place)
    app.places.set_settings(place, settings.columns("place", "earlier", "also_others"), earlier)
    if settings.also_others:
        app.places.share_threshold(place)


@router.post("/events", status_code=201)
def add_event(event: NewEvent, app: App) -> dict[str, int]:
    return {"id": app.places.add_event(app.places.respelled(event.columns()))}


@router.delete("/events/{number}", status_code=204)
def delete_event(number: Number, app: App) -> None:
    app.places.mark_event(number, deleted=True)


@router.post("/events/{number}/restore", status_code=204)
def restore_event(number: Number, app: App) -> None:
    app.places.mark_event(number, deleted=False)


def _front_page(app: Service, found: list[Trend]) -> str:
    def picture(row: Row) -> Picture:
        address = f"/api/photos/{row['id']}/close-up?version={row['digest']}-{row['revision']}"
        return Picture(address, row["count"], row["name"], f"#/review?id={row['id']}")

    return front_page(
        found,
        lambda visits: [picture(row) if row else None for row in map(app.photos.worst, visits)],
        lambda trend: f"#/place?{urlencode({'name': trend.series.place})}",
        [],
    )


def _trends(app: Service, records: list[Record]) -> list[Trend]:
    def settings_of(name: str) -> Settings:
        own = app.places.settings(name)
        rule = app.rules.get((own["rule"] or "").lower())
        return Settings(rule, own["threshold"], (own["board_width"], own["board_height"]), own["threshold_unit"] or "")

    return trends(records, app.places.events(), settings_of)
