"""The files of a run, so that none is overwritten unasked."""

from pathlib import Path

from greenfly.core.model_file import read_model
from greenfly.errors import GreenflyError
from greenfly.report.pages import check_report_path
from greenfly.train.job import Job


def checkpoint_path(out: Path) -> Path:
    return out.with_name(f"{out.name}.checkpoint")


def report_path(out: Path) -> Path:
    return out.with_name(f"{out.name}.html")


def is_finished(job: Job) -> bool:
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
