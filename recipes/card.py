"""What the bundled model says about itself."""

from collections.abc import Sequence
from dataclasses import replace

import colony_video
from finishing import held_out_detections
from model_labels import centre_matches
from photo_sets import BOARDS, CREDITS, INCOMPLETE
from sources import Material

from greenfly.core.boxes import Boxes
from greenfly.core.model import Credit, Model, ModelCard
from greenfly.core.sample import Sample
from greenfly.detect.nms import above_thresholds
from greenfly.evaluate.evaluation import evaluate

NETWORKS = (
    Credit("DINOv2-small", 0, "Meta AI, as timm/vit_small_patch14_reg4_dinov2.lvd142m; held in 8 bits", "Apache 2.0"),
    Credit("MobileNetV4", 0, "timm/mobilenetv4_conv_small.e2400_r224_in1k, trained on ImageNet-1k", "Apache 2.0"),
    Credit("SAM 2.1", 0, "Meta AI, facebook/sam2.1-hiera-tiny; it outlined the pasted aphids", "Apache 2.0"),
)
KNOWN_FAILURES = (
    "On soft photos of colonies it misses many aphids, above all those under about 12 px or of the leaf's colour.",
    "Small rust spots, lesions and holes can count as aphids, most of all on a crop that it has not seen.",
    "No real aphid on a sticky board was labelled. It learned from pasted ones, so on boards trust the total of "
    "aphid and insect, not the split between them.",
    "It learned pans from four model-labelled photos and rendered water. It calls any small insect there an aphid.",
    "Aphids that lie on top of each other in dense colonies are undercounted.",
    "It has seen few cast skins and no labelled mummy. Under about 15 px, they and pale specks can count as aphids.",
    "On leaves, other insects were hardly labelled, so they are often missed.",
)


def card_of(model: Model, start: Model, material: Material, steps: int, left_out: dict[str, float]) -> ModelCard:
    """`left_out` is how the first round did on `colonies`."""
    scores = {"colonies, by the first round, which left that source out": left_out}
    for name, found in held_out_detections(model, "default", material, 2).items():
        part = material.sets[name].held_out
        scores[f"{name}, validation"] = (
            loose_figures(part.samples, found, model)
            if name in INCOMPLETE
            else evaluate(part.samples, part.labels, found, model.thresholds, any_label=name in BOARDS).headline()
        )
    credits_ = (
        *(own.credit for own in material.sets.values()),
        Credit("sorghum, unlabelled (model-labelled)", 882, *CREDITS["sorghum"]),
        Credit("pans, unlabelled (model-labelled)", 4, "github.com/JunfengGaolab/Counting-Aphids", "none stated"),
        colony_video.CREDIT,
        *NETWORKS,
    )
    # What the starting model learned from lives on in this one, and so do its terms.
    data = tuple({credit.name: credit for credit in (*start.card.data, *credits_)}.values())
    origin = f"model {start.id}, itself from ImageNet weights (timm)"
    return replace(
        model.card, started_from=origin, steps=steps, data=data, scores=scores, known_failures=KNOWN_FAILURES
    )


def loose_figures(samples: Sequence[Sample], found: Sequence[Boxes], model: Model) -> dict[str, float]:
    """For labels that are loose or incomplete."""
    counted = [above_thresholds(own, model.thresholds) for own in found]
    counted = [own[own.labels == sample.boxes.labels[0]] for own, sample in zip(counted, samples, strict=True)]
    true = sum(len(sample.boxes) for sample in samples)
    hits = sum(len(centre_matches(own, sample.boxes)[0]) for own, sample in zip(counted, samples, strict=True))
    return {
        "photos": len(samples),
        "recall": round(hits / true, 3),
        "bias": round(sum(map(len, counted)) / true - 1, 3),
    }
