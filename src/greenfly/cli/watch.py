"""`greenfly watch`."""

import io
import json
import math
import re
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import greenfly
from greenfly.cli.console import show_note
from greenfly.cli.options import Device, Fast, Levels, ModelFile, parse_levels, within
from greenfly.cli.process import start_counting_process
from greenfly.core.kinds import with_aphids
from greenfly.io.files import check_new_or_empty
from greenfly.io.text import plain_text

if TYPE_CHECKING:
    from greenfly.field.signals import Speed
    from greenfly.field.watch import Watcher

_FEW_UNSTEADY, _LITTLE_UNSEEN = 0.1, 0.03


def watch(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE", help="Video files, cameras by number, rpicam, stream addresses, or folders that grow."
        ),
    ],
    model: ModelFile = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print a JSON line a frame, and a last one with the total.")
    ] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A new folder for an annotated video, a table and a plot.")
    ] = None,
    every: Annotated[
        int, typer.Option(metavar="N", min=1, max=300, help="The network looks at every Nth frame at least.")
    ] = 5,
    seconds: Annotated[
        float | None, typer.Option(metavar="S", callback=within(0.01, 1e8), help="Stop after so long.")
    ] = None,
    patience: Annotated[
        float,
        typer.Option(metavar="S", callback=within(0.01, 1e8), help="Give a lost camera or stream up after so long."),
    ] = 60,
    fps: Annotated[
        float | None, typer.Option(metavar="N", help="The frame rate of video files that state none, or a wrong one.")
    ] = None,
    size: Annotated[
        str | None, typer.Option(metavar="WxH", help="The size to ask of cameras, in place of their largest.")
    ] = None,
    strips: Annotated[
        int | None,
        typer.Option(metavar="N", help="Print nozzle signals for N strips as JSON lines, in place of counts."),
    ] = None,
    by: Annotated[Literal["clusters", "density"], typer.Option(help="What turns a strip on.")] = "clusters",
    on: Annotated[
        float | None,
        typer.Option(
            metavar="N", help="From which share under clusters (0.002), or number of aphids (10), in a strip."
        ),
    ] = None,
    hold: Annotated[float, typer.Option(metavar="S", help="How long a strip stays on once it has cleared.")] = 0.1,
    expiry: Annotated[float, typer.Option(metavar="S", help="How long after its frame a signal holds.")] = 0.5,
    distance: Annotated[
        float, typer.Option(metavar="M", help="Delay signals until nozzles so many metres behind reach the ground.")
    ] = 0.0,
    speed: Annotated[
        str | None, typer.Option(metavar="V", help="Metres a second, or - to read it from each line of input.")
    ] = None,
    levels: Levels = None,
    fast: Fast = False,
    device: Device = "cpu",
) -> None:
    """Count in video, each aphid once, or tell nozzles where to spray. Ctrl-C ends it, with the total."""
    start_counting_process()

    from greenfly.field.nozzle import Boom, Signal
    from greenfly.field.recording import Recording
    from greenfly.field.signals import check_speed, with_signals
    from greenfly.field.sources import Capture
    from greenfly.field.watch import FrameResult, Notice, Watcher

    if strips is None and (Boom(1, by, on, hold, expiry, distance) != Boom(1) or speed):
        raise typer.BadParameter(
            "--by, --on, --hold, --expiry, --distance and --speed are for nozzle signals.", param_hint="--strips"
        )
    if out is not None:
        check_new_or_empty(out)
    capture = Capture(fps, _parse_size(size), needs_time=bool(as_json or out or strips or seconds))
    counter = greenfly.load(model, levels=parse_levels(levels), device=device, fast=fast)
    boom = None if strips is None else Boom(strips, by, on, hold, expiry, distance)
    if boom:
        boom.check_labels(counter.labels)
        check_speed(boom, speed)
    current_speed = None if speed is None else _speed(speed)
    with ExitStack() as stack:
        watcher = stack.enter_context(
            Watcher(counter, sources, every=1 if boom else every, seconds=seconds, patience=patience, capture=capture)
        )
        stack.enter_context(_stopping_gently(watcher))
        recordings = {}
        if out is not None:
            for number, (name, own) in enumerate(watcher.summaries.items(), 1):
                suffix = f"-{number}" if len(sources) > 1 else ""
                recordings[name] = stack.enter_context(Recording(out, suffix, counter.labels, own.kind == "folder"))
        shown = dict.fromkeys(watcher.summaries, -math.inf)
        for event in with_signals(watcher, boom, current_speed) if boom else watcher:
            if isinstance(event, Notice):
                show_note(event.message)
            elif isinstance(event, Signal) or (as_json and not boom):
                print(json.dumps(event.to_record()), flush=True)
            elif not boom and (event.frame.time >= shown[event.source] + 1 or event.result.photo):
                shown[event.source] = math.floor(event.frame.time)
                now = _listed(event.result.counts) if event.result.quality == "ok" else event.result.quality
                when = f"{event.frame.time:7.1f} s" if event.frame.is_timed else f"frame {event.frame.number}"
                where = f"{event.result.photo or event.source}  {when}"
                print(plain_text(f"{where}  {now}  so far: {_listed(event.total)}"), flush=True)
            if isinstance(event, FrameResult) and recordings:
                recordings[event.source].add(event)
    _conclude(watcher.to_record(), as_json or boom is not None)


def _speed(given: str) -> "Speed":
    from greenfly.field.travel import FASTEST, SLOWEST, SpeedLines

    if given == "-":
        # Unbuffered, since a thread that waits on a buffer's lock would crash Python as it ends.
        return SpeedLines(io.FileIO(sys.stdin.fileno(), closefd=False))
    with suppress(ValueError):
        if SLOWEST <= float(given) <= FASTEST:
            return float(given)
    raise typer.BadParameter(f"Give metres a second, from {SLOWEST} to {FASTEST:g}, or -.", param_hint="--speed")


def _parse_size(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (sides := re.fullmatch(r"(\d{1,5}) ?[xX\u00d7] ?(\d{1,5})", text.strip())):
        raise typer.BadParameter("Give a width and a height, as in 1920x1080.", param_hint="--size")
    return int(sides[1]), int(sides[2])


@contextmanager
def _stopping_gently(watcher: "Watcher") -> Iterator[None]:
    earlier = {kind: signal.signal(kind, lambda *_: watcher.stop()) for kind in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for kind, handler in earlier.items():
            signal.signal(kind, handler)


def _listed(counts: dict[str, Any]) -> str:
    if None in counts.values():
        return ", ".join(f"unknown {label}" for label in counts)
    return ", ".join(f"{count} {label}" for label, count in with_aphids(counts).items())


def _conclude(record: dict[str, Any], as_json: bool) -> None:
    for own in record["sources"]:
        note = f"{own['source']}: {own['frames']:,} frames, of which {own['unusable']:,} were too poor to count."
        if own["kind"] == "live":
            note += f" {own['dropped']:,} more were dropped as stale."
        if own["breaks"]:
            note += f" The camera's place was lost {own['breaks']:,} times, so some may count twice."
        if own["unsteady"] > _FEW_UNSTEADY * sum(count or 0 for count in own["total"].values()):
            note += (
                f" {own['unsteady']:,} of its insects could not be followed steadily: leaves sway, lie at several"
                " depths, or change with each frame. Those that came into view again may count twice."
            )
        show_note(note)
    total = f"total: {_listed(record['total'])}"
    for own in record["sources"]:
        if own["unseen"] >= _LITTLE_UNSEEN and None not in record["total"].values():
            total += f"; {own['unseen']:.0%} of the ground in {own['source']} was not seen clearly, and may hold more"
    print(json.dumps(record) if as_json else plain_text(total), flush=True)
    if any(own["errors"] for own in record["sources"]):
        raise typer.Exit(1)
