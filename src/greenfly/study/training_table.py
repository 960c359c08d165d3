"""How each of a study's models was trained."""

from collections.abc import Mapping

from greenfly.report.document import ReportRow, Section
from greenfly.study.runs import RunResult
from greenfly.train.config import TrainingJob


def training_section(models: Mapping[str, tuple[TrainingJob, RunResult]], note: str) -> Section:
    rows: list[ReportRow] = []
    for name, (job, result) in models.items():
        crops = dict.fromkeys("{} x {} px".format(*job.recipe.batch_at(progress)) for progress in (0, 1))
        rows.append(
            {
                "Model": name,
                "Parameters": result.parameters,
                "Start": result.started_from,
                "Optimiser": f"{job.recipe.optimiser} at {job.recipe.learning_rate:g}",
                "Steps": result.steps,
                "Crops a step": ", then ".join(crops),
            }
        )
    return Section("training", "Training", [note], rows)
