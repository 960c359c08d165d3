"""A watch's frames as nozzle signals. Silence is a signal too."""

import os
import time
from collections.abc import Iterator, Sequence

from greenfly.detect.counter import Counter
from greenfly.field.nozzle import Boom, Nozzles, Signal
from greenfly.field.watch import Notice, Seen, Watcher


def nozzle_signals(counter: Counter, sources: Sequence[str | os.PathLike[str]], boom: Boom) -> Iterator[Signal]:
    """One for each frame, and `unknown` for as long as a source stalls, and when it ends."""
    boom.check_labels(counter.labels)
    with Watcher(counter, sources, every=1) as watch:
        yield from (event for event in with_signals(watch, boom) if isinstance(event, Signal))


def with_signals(watch: Watcher, boom: Boom) -> Iterator[Seen | Notice | Signal]:
    """Each frame's signal comes before the frame, so that nothing delays it."""
    nozzles = {name: Nozzles(boom) for name in watch.summaries}
    valid_until = dict.fromkeys(nozzles, time.time() + boom.expiry)
    for event in watch.ticking():
        if isinstance(event, Seen):
            signal = _signal(event, nozzles[event.source], boom, watch.summaries[event.source].kind == "file")
            valid_until[event.source] = max(signal.expires, time.time() + boom.expiry * bool(signal.cause))
            yield signal
        for name, until in list(valid_until.items()):
            summary, now = watch.summaries[name], time.time()
            if not summary.is_running or (now >= until and summary.kind != "file"):
                valid_until[name] = now + boom.expiry
                cause = "stalled" if summary.is_running else "ended"
                if not summary.is_running:
                    del valid_until[name]
                yield Signal(name, None, None, now, now + boom.expiry, 0.0, nozzles[name].unknown(), cause)
        if event is not None:
            yield event


def _signal(seen: Seen, nozzles: Nozzles, boom: Boom, is_replay: bool) -> Signal:
    frame, now = seen.frame, time.time()
    expires = frame.arrived + boom.expiry
    cause = seen.result.quality if seen.result.quality != "ok" else "late" if now >= expires and not is_replay else None
    strips = nozzles.unknown() if cause else nozzles.states(seen.result, frame.time)
    return Signal(seen.source, frame.number, frame.time, frame.arrived, expires, now - frame.arrived, strips, cause)
