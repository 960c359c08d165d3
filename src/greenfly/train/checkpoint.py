"""A run's files: its checkpoint, so that a killed run resumes, and its outputs, which are never overwritten unasked."""

import json
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from greenfly.core.model import read_model
from greenfly.errors import GreenflyError
from greenfly.io.files import write_atomically
from greenfly.report.pages import check_report_path
from greenfly.train.config import TrainingJob
from greenfly.train.trainer import Trainer

Tensors = dict[str, Tensor]


@dataclass
class RunState:
    """How far a run has come, and the best weights that it has had."""

    progress: float = 0.0
    best_score: float = -1.0
    best_weights: Tensors | None = None


class Checkpoint:
    def __init__(self, job: TrainingJob) -> None:
        self.path = checkpoint_path(job.out)
        self._fingerprint, self._overwrite = job.fingerprint, job.overwrite

    def save(self, trainer: Trainer, state: RunState) -> None:
        parts = {"detector": trainer.detector.state_dict(), "average": trainer.ema.state_dict()}
        parts["best"] = state.best_weights or {}
        parts |= {str(index): moments for index, moments in trainer.optimiser.state_dict()["state"].items()}
        tensors = {f"{part}/{name}": value.cpu().contiguous() for part in parts for name, value in parts[part].items()}
        facts = [self._fingerprint, trainer.steps, state.progress, state.best_score]
        write_atomically(self.path, safetensors.torch.save(tensors, {"run": json.dumps(facts)}))

    def restore(self, trainer: Trainer) -> RunState:
        """Put the trainer back as it was saved, if it was."""
        try:
            steps, state, parts = self._read()
        except FileNotFoundError:
            return RunState()
        except (SafetensorError, KeyError, TypeError, ValueError, OSError) as error:
            if self._overwrite:
                return RunState()
            raise GreenflyError(
                f"{self.path}: this run cannot go on from here ({error}). Repeat the command that left it, "
                "choose another --out, or give --overwrite to start anew."
            ) from error
        trainer.steps = steps
        trainer.detector.load_state_dict(parts["detector"])
        trainer.ema.load_state_dict(parts["average"])
        trainer.restore_optimiser({int(part): moments for part, moments in parts.items() if part.isdecimal()})
        return state

    def _read(self) -> tuple[int, RunState, dict[str, Tensors]]:
        parts: dict[str, Tensors] = {}
        with safe_open(self.path, "pt") as file:
            fingerprint, steps, progress, best_score = json.loads(file.metadata()["run"])
            if fingerprint != self._fingerprint:
                raise ValueError("it had other photos, labels or settings")
            for key in file.keys():  # noqa: SIM118  (not a dict)
                part, name = key.split("/")
                parts.setdefault(part, {})[name] = file.get_tensor(key).clone()
        return steps, RunState(progress, best_score, parts.get("best")), parts


def checkpoint_path(out: Path) -> Path:
    return out.with_name(f"{out.name}.checkpoint")


def report_path(out: Path) -> Path:
    return out.with_name(f"{out.name}.html")


def is_finished(job: TrainingJob) -> bool:
    """Whether `job.out` is already this job's model. Any other file there is refused, unless it may be overwritten."""
    if job.out.is_dir():
        raise GreenflyError(f"{job.out}: this is a folder. Name the model's file, as in --out mine.greenfly.")
    check_report_path(report_path(job.out))
    if not job.out.exists():
        return False
    try:
        earlier = read_model(job.out)
    except GreenflyError:
        raise GreenflyError(f"{job.out}: this is no model, and is left alone. Name a new file with --out.") from None
    if not job.overwrite and earlier.card.run != job.fingerprint:
        raise GreenflyError(f"{job.out}: another run's model is here. Choose another --out, or give --overwrite.")
    return not job.overwrite and not checkpoint_path(job.out).exists()
