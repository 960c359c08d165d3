"""Crops as tensors."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from greenfly.core.boxes import Boxes
from greenfly.core.sample import IGNORED
from greenfly.data.crop import Crop
from greenfly.nn.detector import Targets

# Where a label was not looked for, an unmarked insect is possible but rare. Ignoring such ground outright would
# leave the model free to see that label all over it.
_TRUST_UNSOUGHT = 0.3


def to_tensors(crops: Sequence[Crop], labels: Sequence[str], device: torch.device) -> tuple[Tensor, Targets]:
    boxes = Boxes.join(crop.boxes for crop in crops)
    trust = [[_TRUST_UNSOUGHT if label in crop.unsought else 1.0 for label in labels] for crop in crops]
    indices = {label: index for index, label in enumerate(labels)} | {IGNORED: -1}
    targets = Targets(
        picture=torch.tensor(np.repeat(np.arange(len(crops)), [len(crop.boxes) for crop in crops]), device=device),
        corners=torch.tensor(boxes.corners, dtype=torch.float32, device=device),
        labels=torch.tensor([indices[label] for label in boxes.labels.tolist()], dtype=torch.long, device=device),
        faint=torch.tensor(np.concatenate([crop.faint for crop in crops]), device=device),
        trust=torch.tensor(trust, device=device),
    )
    return torch.from_numpy(np.stack([crop.pixels for crop in crops])).to(device), targets
