"""An evaluation as one HTML page, which runs no script and loads nothing."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from greenfly.errors import GreenflyError
from greenfly.evaluate.evaluation import Evaluation
from greenfly.evaluate.gallery import worst_photos
from greenfly.evaluate.markup import OPENING, page_html, table_html, text
from greenfly.evaluate.plots import counts_plot, precision_recall_plot
from greenfly.evaluate.scores import Scores
from greenfly.evaluate.tables import INTERVALS, breakdown_tables, figure, figure_tables, interval, side_by_side
from greenfly.io.files import cannot_write


def report_html(
    evaluation: Evaluation,
    *,
    title: str = "Evaluation",
    paragraphs: Iterable[str] = (),
    comparison: Mapping[str, Evaluation] | None = None,
) -> str:
    """`paragraphs` are plain text. `comparison` gives a table with a row for each model, judged on the same photos."""
    scores = evaluation.scores
    body = [
        f"<p>Photos: {scores.photos:,}. True objects: {scores.objects:,}. "
        f"Labels: {text(', '.join(evaluation.labels))}.</p>",
        *(f"<p>{text(paragraph)}</p>" for paragraph in paragraphs),
        _cards(scores),
    ]
    if comparison:
        rows = {name: other.scores for name, other in comparison.items()}
        body += ["<h2>On the same photos</h2>", table_html(side_by_side("Model", rows))]
    photos = dict(zip(evaluation.samples, evaluation.photos, strict=True))
    plots = {"Counted against true": counts_plot({"a photo": photos})}
    if evaluation.curves:
        plots["Precision and recall at IoU 0.5"] = precision_recall_plot(evaluation)
    body += [
        _pair(f"<section><h2>{heading}</h2>{plot}</section>" for heading, plot in plots.items()),
        "<h2>Figures</h2>",
        _pair(map(table_html, figure_tables(evaluation))),
        *map(table_html, breakdown_tables(evaluation)),
        "<h2>The photos with the most mistakes</h2>",
        worst_photos(evaluation),
    ]
    return page_html(title, body)


def check_report_path(path: Path) -> None:
    """A report may replace an earlier report, and no other file."""
    try:
        with path.open("rb") as file:
            opening = file.read(len(OPENING))
    except FileNotFoundError:
        return
    except OSError as error:
        raise cannot_write(path, error) from error
    if opening != OPENING.encode():
        raise GreenflyError(f"{path}: this is not a report of greenfly's, and is left alone. Choose another name.")


def _cards(scores: Scores) -> str:
    counts = scores.counts
    headlines = [
        ("Relative count error", counts.count_error, ".0%"),
        ("Bias", counts.bias, "+.0%"),
        ("Mean error a photo", counts.mae, ".1f"),
        ("AP50", scores.ap50, ".2f"),
        ("Counted exactly", counts.exact, ".0%"),
    ]
    cards = (
        f"<div>{name}<b>{figure(estimate.value, form)}</b><small>{interval(estimate, form)}</small></div>"
        for name, estimate, form in headlines
        if estimate.value is not None
    )
    return f'<div class="cards">{"".join(cards)}</div><small>{INTERVALS}</small>'


def _pair(parts: Iterable[str]) -> str:
    return f'<div class="pair">{"".join(parts)}</div>'
