"""Counting on Ray Data, one worker a core. Ray counts a lost worker's photos again, and hands over each once."""

import logging
import pickle
from collections.abc import Generator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from greenfly.batch.job import Job, Outcome
from greenfly.batch.ray_cluster import ray_cluster
from greenfly.detect.counter import Counter
from greenfly.errors import GreenflyError

_MOST_PER_TASK = 16


@lru_cache(1)
def _counter_from(reference: Any) -> Counter:
    """Once for each worker."""
    import ray

    model, levels, device, thorough = ray.get(reference)
    return Counter(model, levels, device, thorough, cores=1)


def _count(batch: dict[str, Any], counting: Any, job: Job) -> dict[str, list[bytes]]:
    counter = _counter_from(counting)
    # Pickled, so that no table's types come between a result here and there.
    chunks = ([job.run(counter, path) for path in pickle.loads(paths)] for paths in batch["paths"])
    return {"outcomes": list(map(pickle.dumps, chunks))}


def outcomes_on_ray(address: str, counter: Counter, job: Job, photos: Sequence[Path]) -> Generator[Outcome]:
    """In order. Every machine must see the photos at the same paths."""
    if not photos:
        return
    with ray_cluster(address):
        import ray
        import ray.data

        resources, on_gpus = ray.cluster_resources(), counter.device == "cuda"
        if not (workers := int(resources.get("GPU" if on_gpus else "CPU", 0))):
            raise GreenflyError(f"{address}: this cluster has no {'GPU' if on_gpus else 'processor'} to count on.")
        size = max(min(len(photos) // (4 * workers), _MOST_PER_TASK), 1)
        context = ray.data.DataContext.get_current()
        context.execution_options.preserve_order, context.print_on_execution_start = True, False
        context.enable_progress_bars = False
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        counting = ray.put((counter.model, counter.levels, counter.device, counter.thorough))
        count = partial(_count, counting=counting, job=replace(job, folder=Path.cwd()))
        for first in range(0, len(photos), part := 4096 * workers * size):  # so that a plan never holds millions
            chunks = [
                {"paths": pickle.dumps(photos[at : at + size])}
                for at in range(first, min(first + part, len(photos)), size)
            ]
            tasks = ray.data.from_items(chunks, override_num_blocks=len(chunks))
            counted = tasks.map_batches(count, batch_size=None, num_cpus=1, num_gpus=int(on_gpus))
            for row in counted.iter_rows():
                yield from pickle.loads(row["outcomes"])
