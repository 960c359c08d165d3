"""A run's state on disk, so that a killed run goes on where it was."""

import json
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from greenfly.core.errors import GreenflyError
from greenfly.core.files import write_atomically
from greenfly.train.job import Job
from greenfly.train.learner import Learner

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
        self._fingerprint = job.fingerprint

    def save(self, learner: Learner, standing: Standing) -> None:
        parts = {"detector": learner.detector.state_dict(), "average": learner.average.state_dict()}
        parts["best"] = standing.best or {}
        parts |= {str(index): state for index, state in learner.optimiser.state_dict()["state"].items()}
        tensors = {f"{part}/{name}": value.cpu().contiguous() for part in parts for name, value in parts[part].items()}
        facts = [self._fingerprint, learner.steps, standing.progress, standing.best_score]
        write_atomically(self.path, safetensors.torch.save(tensors, {"run": json.dumps(facts)}))

    def restore(self, learner: Learner) -> Standing:
        """Put the learner back as it was saved, if it was."""
        if not self.path.exists():
            return Standing()
        parts: dict[str, Tensors] = {}
        try:
            with safe_open(self.path, "pt") as file:
                fingerprint, learner.steps, progress, best_score = json.loads(file.metadata()["run"])
                for key in file.keys():  # noqa: SIM118  (not a dict)
                    part, name = key.split("/")
                    parts.setdefault(part, {})[name] = file.get_tensor(key).clone()
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            raise GreenflyError(f"{self.path}: this checkpoint is damaged. Give --overwrite to start anew.") from error
        if fingerprint != self._fingerprint:
            raise GreenflyError(
                f"{self.path}: this unfinished run had other photos, labels or settings. "
                "Repeat its command to finish it, choose another --out, or give --overwrite to start anew."
            )
        learner.detector.load_state_dict(parts["detector"])
        learner.average.load_state_dict(parts["average"])
        learner.restore_optimiser({int(part): state for part, state in parts.items() if part.isdecimal()})
        return Standing(progress, best_score, parts.get("best"))


def checkpoint_path(out: Path) -> Path:
    return out.with_name(f"{out.name}.checkpoint")
