"""A stream of nozzle signals: one for each frame, and `unknown` while no frame comes."""

import os
import time
from collections.abc import Iterator, Sequence

from greenfly.detect.counter import Counter
from greenfly.field.nozzle import Boom, Nozzles, Signal
from greenfly.field.watch import FrameResult, Notice, Watcher


def nozzle_signals(counter: Counter, sources: Sequence[str | os.PathLike[str]], boom: Boom) -> Iterator[Signal]:
    """One for each frame, and `unknown` for as long as a source stalls, and when it ends."""
    boom.check_labels(counter.labels)
    with Watcher(counter, sources, every=1) as watcher:
        yield from (event for event in with_signals(watcher, boom) if isinstance(event, Signal))


def with_signals(watcher: Watcher, boom: Boom) -> Iterator[FrameResult | Notice | Signal]:
    """Each frame's signal comes before the frame, so that nothing delays it."""
    nozzles = {name: Nozzles(boom) for name in watcher.summaries}
    valid_until = dict.fromkeys(nozzles, time.time() + boom.expiry)
    for event in watcher.ticking():
        if isinstance(event, FrameResult):
            signal = _signal(event, nozzles[event.source], boom, watcher.summaries[event.source].kind == "file")
            valid_until[event.source] = time.time() + boom.expiry if signal.cause else signal.expires
            yield signal
        for name, until in list(valid_until.items()):
            summary, now = watcher.summaries[name], time.time()
            if not summary.is_running or (now >= until and summary.kind != "file"):
                if summary.is_running:
                    cause, valid_until[name] = "stalled", now + boom.expiry
                else:
                    cause = "ended"
                    del valid_until[name]
                yield Signal(name, None, None, now, now + boom.expiry, 0.0, nozzles[name].unknown(), cause)
        if event is not None:
            yield event


def _signal(seen: FrameResult, nozzles: Nozzles, boom: Boom, is_replay: bool) -> Signal:
    frame, now = seen.frame, time.time()
    expires = frame.arrived + boom.expiry
    cause = seen.result.quality if seen.result.quality != "ok" else "late" if now >= expires and not is_replay else None
    strips = nozzles.unknown() if cause else nozzles.states(seen.result, frame.time)
    return Signal(seen.source, frame.number, frame.time, frame.arrived, expires, now - frame.arrived, strips, cause)
