import importlib.util

import pytest

collect_ignore_glob = [] if importlib.util.find_spec("torch") else ["test_*.py"]


@pytest.fixture
def targets_of():
    """Boxes in the first picture of a batch."""
    import torch

    from greenfly.nn.detector import Targets

    def make(*corners, labels=None, known=1, batch=1):
        count = len(corners)
        return Targets(
            picture=torch.zeros(count, dtype=torch.long),
            corners=torch.tensor(corners, dtype=torch.float32).reshape(-1, 4),
            labels=torch.tensor(labels or [0] * count, dtype=torch.long),
            faint=torch.zeros(count, dtype=torch.bool),
            trust=torch.ones(batch, known),
        )

    return make
