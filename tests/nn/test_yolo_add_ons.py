"""The pepper paper's equations, against NumPy written straight from the paper and against sums done by hand."""

import math

import numpy as np
import pytest
import torch

from greenfly.nn.yolo.add_ons import CBAM, BiFPN, SelfAttention, TransformerEncoder, fuse
from greenfly.nn.yolo.layers import SPP


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def sigmoid(values):
    return 1 / (1 + np.exp(-values))


def test_cbam_follows_equations_1_to_4():
    cbam, features = CBAM(32).eval(), torch.randn(1, 32, 5, 6)
    f, weights = features[0].numpy(), {name: value.numpy() for name, value in cbam.state_dict().items()}

    def mlp(vector):
        hidden = np.maximum(weights["mlp.0.weight"][:, :, 0, 0] @ vector + weights["mlp.0.bias"], 0)
        return weights["mlp.2.weight"][:, :, 0, 0] @ hidden + weights["mlp.2.bias"]

    refined = f * sigmoid(mlp(f.max((1, 2))) + mlp(f.mean((1, 2))))[:, None, None]
    pooled = np.pad([refined.max(0), refined.mean(0)], [(0, 0), (3, 3), (3, 3)])
    kernel = weights["conv.0.weight"][0]
    spatial = np.array([[(pooled[:, y : y + 7, x : x + 7] * kernel).sum() for x in range(6)] for y in range(5)])
    np.testing.assert_allclose(cbam(features)[0], refined * sigmoid(spatial), atol=1e-5)


def test_cbam_has_the_published_size():
    assert sum(weight.numel() for weight in CBAM(256).parameters()) == 8_564


def test_attention_on_two_tokens_by_hand():
    attention = SelfAttention(2, heads=1)
    for layer in attention.children():
        layer.weight.copy_(torch.eye(2))
        layer.bias.zero_()
    # Each token scores 1 / √2 with itself and 0 with the other.
    own = math.exp(2**-0.5) / (math.exp(2**-0.5) + 1)
    np.testing.assert_allclose(attention(torch.eye(2)[None])[0], [[own, 1 - own], [1 - own, own]], atol=1e-6)


def test_attention_follows_equations_5_and_6():
    attention, tokens = SelfAttention(12), 3 * torch.randn(2, 7, 12)
    for picture, answer in zip(tokens, attention(tokens), strict=True):
        q, k, v = (layer(picture).numpy() for layer in (attention.query, attention.key, attention.value))
        heads = []
        for part in np.split(np.arange(12), 4):
            odds = np.exp(q[:, part] @ k[:, part].T / math.sqrt(3))
            heads.append(odds / odds.sum(1, keepdims=True) @ v[:, part])
        expected = np.hstack(heads) @ attention.output.weight.numpy().T + attention.output.bias.numpy()
        np.testing.assert_allclose(answer, expected, atol=1e-5)


def test_the_encoder_is_torchs_pre_norm_layer_over_all_cells():
    ours, features = TransformerEncoder(8), torch.randn(2, 8, 3, 5)
    theirs = torch.nn.TransformerEncoderLayer(8, 4, 16, dropout=0, batch_first=True, norm_first=True)
    attention = ours.attend[1]
    projections = (attention.query, attention.key, attention.value)
    theirs.self_attn.in_proj_weight.copy_(torch.cat([layer.weight for layer in projections]))
    theirs.self_attn.in_proj_bias.copy_(torch.cat([layer.bias for layer in projections]))
    theirs.self_attn.out_proj.load_state_dict(attention.output.state_dict())
    theirs.linear1, theirs.linear2 = ours.mlp[1], ours.mlp[3]
    torch.testing.assert_close(ours(features).flatten(2).mT, theirs(features.flatten(2).mT))


@pytest.mark.parametrize(
    ("weights", "expected"),
    [([1, 1, 1], 111 / 3.0001), ([1, 3, 0], 31 / 4.0001), ([2, -5, 2], 202 / 4.0001), ([0, -1, 0], 0)],
)
def test_fusion_follows_equation_7(weights, expected):
    inputs = torch.tensor([1.0, 10, 100], dtype=torch.float64).unbind()
    assert fuse(torch.tensor(weights, dtype=torch.float64), inputs).item() == pytest.approx(expected, rel=1e-9)


def test_the_pyramid_follows_equations_8_and_9():
    pyramid = BiFPN([1, 1, 1], 1)
    for level in range(3):
        pyramid.project[level] = torch.nn.Identity()
    nodes = {pyramid.top_down: [1, 3], pyramid.out1: [1, 1], pyramid.out2: [2, 1, 1], pyramid.out3: [3, 1]}
    for node, weights in nodes.items():
        node.conv = torch.nn.Identity()
        node.weights.copy_(torch.tensor(weights))
    outputs = pyramid([torch.full((1, 1, side, side), value) for side, value in ((4, 1.0), (2, 4.0), (1, 8.0))])
    # Down: (4 + 3 x 8) / 4 = 7. Out: (1 + 7) / 2 = 4; (2 x 4 + 7 + 4) / 4 = 4.75; (3 x 8 + 4.75) / 4 = 7.1875.
    assert [level.mean().item() for level in outputs] == pytest.approx([4, 4.75, 7.1875], rel=2e-4)
    assert [level.shape[2] for level in outputs] == [4, 2, 1]


def test_the_pools_span_5_9_and_13_cells():
    features = torch.randn(1, 2, 15, 17)
    pools = [torch.nn.functional.max_pool2d(features, side, 1, side // 2) for side in (1, 5, 9, 13)]
    assert torch.equal(SPP()(features), torch.cat(pools, 1))
