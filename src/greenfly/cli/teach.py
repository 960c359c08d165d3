"""`greenfly teach`."""

from pathlib import Path
from typing import Annotated

import typer

from greenfly.cli.console import show_note
from greenfly.cli.options import AcceptPredictions, Frame, read_data
from greenfly.errors import GreenflyError
from greenfly.io.text import plain_text


def teach(
    examples: Annotated[
        Path,
        typer.Argument(
            metavar="EXAMPLES",
            help="Photos with a few boxes or points, in any label format. The label `background` marks what must not "
            "be counted. What is not marked is unknown.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The new model file.")],
    start: Annotated[
        Path | None, typer.Option(metavar="MODEL", help="The model to teach. By default the bundled one.")
    ] = None,
    frame: Frame = None,
    accept_predictions: AcceptPredictions = False,
) -> None:
    """Teach a model a new rig, pest or kind from about five examples of each label, in seconds."""
    if out.exists():
        raise GreenflyError(f"{out}: it exists already, and is never overwritten. Choose another --out.")

    from dataclasses import replace

    import greenfly
    from greenfly.core.kinds import BACKGROUND
    from greenfly.core.model import write_model
    from greenfly.core.stream import stream
    from greenfly.teach.teaching import Marked, teach_from

    dataset = read_data(examples, None, None, frame, accept_predictions, for_training=True, marks=True)
    samples, counter = dataset.samples, greenfly.load(start)
    marked = stream(lambda sample: Marked(str(sample.photo), counter.view(sample.photo), sample.boxes), samples)
    taught = counter.with_lessons(teach_from(counter, marked, [sample.boxes for sample in samples]))
    learned_from = counter.model.learned_from | {sample.digest for sample in samples}
    write_model(replace(taught.model, learned_from=learned_from), out)

    assert taught.lessons
    for (label, count), share in zip(taught.lessons.examples.items(), taught.lessons.recognised, strict=True):
        right = round(count * share)
        print(f"{plain_text(label)}: {count} taught, {right} told right when left out")
        if 2 * right < count and label != BACKGROUND:
            show_note(
                f"The examples of {label} are unlike each other, or like another label's. Check them, and add more."
            )
    known = {label.casefold() for label in (*taught.labels, BACKGROUND)}
    for label in dataset.labels:
        if label.casefold() not in known:
            show_note(f"{examples}: the label {label} has no example, so the model does not know it. Mark about five.")
    show_note(f"Wrote {out}. Look at what it finds: greenfly count PHOTOS --model {out} --out FOLDER")
