"""A study's runs, side by side on a Ray cluster."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from greenfly.batch.ray_cluster import ray_cluster
from greenfly.errors import GreenflyError
from greenfly.study.runs import Run, carry_out

_CORES = 2


def carry_out_on_ray(address: str, runs: Sequence[Run]) -> Iterator[Run]:
    """Each as it ends. Every machine must see the photos and the study's folder at the same paths.

    A run takes a GPU if the cluster has any. One whose worker is lost goes on from its checkpoint.
    """
    with ray_cluster(address):
        import ray

        resources = ray.cluster_resources()
        task = ray.remote(num_cpus=min(_CORES, resources.get("CPU", 1)), num_gpus=int("GPU" in resources), max_calls=1)(
            _attempt
        )
        running = {task.remote(run, Path.cwd()): run for run in runs}
        while running:
            (done,), _ = ray.wait(list(running))
            if error := ray.get(done):
                raise error
            yield running.pop(done)


def _attempt(run: Run, folder: Path) -> GreenflyError | None:
    os.chdir(folder)
    try:
        carry_out(run, lambda _: None)
    except GreenflyError as error:
        return error
    return None
