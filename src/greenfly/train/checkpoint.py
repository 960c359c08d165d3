"""A run's state on disk, so that a killed run goes on where it was."""

import json
from dataclasses import dataclass

import safetensors.torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from greenfly.errors import GreenflyError
from greenfly.io.files import write_atomically
from greenfly.train.job import Job
from greenfly.train.learner import Learner
from greenfly.train.outputs import checkpoint_path

Tensors = dict[str, Tensor]


@dataclass
class Standing:
    """How far a run has come, and the best weights that it has had."""

    progress: float = 0.0
    best_score: float = -1.0
    best: Tensors | None = None


class Checkpoint:
    def __init__(self, job: Job) -> None:
        self.path = checkpoint_path(job.out)
        self._fingerprint, self._overwrite = job.fingerprint, job.overwrite

    def save(self, learner: Learner, standing: Standing) -> None:
        parts = {"detector": learner.detector.state_dict(), "average": learner.average.state_dict()}
        parts["best"] = standing.best or {}
        parts |= {str(index): state for index, state in learner.optimiser.state_dict()["state"].items()}
        tensors = {f"{part}/{name}": value.cpu().contiguous() for part in parts for name, value in parts[part].items()}
        facts = [self._fingerprint, learner.steps, standing.progress, standing.best_score]
        write_atomically(self.path, safetensors.torch.save(tensors, {"run": json.dumps(facts)}))

    def restore(self, learner: Learner) -> Standing:
        """Put the learner back as it was saved, if it was."""
        try:
            steps, standing, parts = self._read()
        except FileNotFoundError:
            return Standing()
        except (SafetensorError, KeyError, TypeError, ValueError, OSError) as error:
            if self._overwrite:
                return Standing()
            raise GreenflyError(
                f"{self.path}: this run cannot go on from here ({error}). Repeat the command that left it, "
                "choose another --out, or give --overwrite to start anew."
            ) from error
        learner.steps = steps
        learner.detector.load_state_dict(parts["detector"])
        learner.average.load_state_dict(parts["average"])
        learner.restore_optimiser({int(part): state for part, state in parts.items() if part.isdecimal()})
        return standing

    def _read(self) -> tuple[int, Standing, dict[str, Tensors]]:
        parts: dict[str, Tensors] = {}
        with safe_open(self.path, "pt") as file:
            fingerprint, steps, progress, best_score = json.loads(file.metadata()["run"])
            if fingerprint != self._fingerprint:
                raise ValueError("it had other photos, labels or settings")
            for key in file.keys():  # noqa: SIM118  (not a dict)
                part, name = key.split("/")
                parts.setdefault(part, {})[name] = file.get_tensor(key).clone()
        return steps, Standing(progress, best_score, parts.get("best")), parts
