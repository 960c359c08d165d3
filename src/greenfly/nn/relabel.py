"""Giving a predictor other labels."""

from collections.abc import Sequence

import torch
from torch import nn


@torch.no_grad()
def relabelled(old: nn.Module, origins: Sequence[int | None], leading: int = 0, group: int = 1) -> nn.Conv2d:
    """For a convolution whose outputs are `leading` other values and then the labels, each `group` channels wide.

    A label keeps the weights of the old label with that index, or with None starts from the mean of them all.
    """
    _, inputs, kernel, _ = old.get_parameter("weight").shape
    new = nn.Conv2d(inputs, group * (leading + len(origins)), kernel, padding=kernel // 2)
    for name, before in old.named_parameters():
        others, labels = torch.unflatten(before, 0, (-1, group)).tensor_split([leading])
        chosen = [labels.mean(0) if origin is None else labels[origin] for origin in origins]
        new.get_parameter(name).copy_(torch.cat([*others, *chosen]))
    return new
