"""Every architecture goes through the one loop, export and counting path."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

import greenfly
from greenfly.core.model import read_model
from greenfly.core.sample import Dataset
from greenfly.detect.runtime import Device
from greenfly.detect.tiles import Network, tiles
from greenfly.errors import GreenflyError
from greenfly.nn.architectures import ARCHITECTURES, build_detector
from greenfly.nn.dense.heads import HEADS
from greenfly.train.checkpoint import Checkpoint
from greenfly.train.config import CLUSTERS, PEPPER, steps_for
from greenfly.train.data import job_for
from greenfly.train.export import counting_graph, float_graph
from greenfly.train.run import fit, prepare

# The cluster paper's four differ from their full size in the backbone and the width alone.
NAMES = [name + "-resnet18-64" * (name in HEADS) for name in ARCHITECTURES if name != "greenfly"]


@pytest.mark.parametrize("name", NAMES)
def test_the_graph_gives_what_torch_gives_at_another_size(name):
    torch.manual_seed(0)
    detector, tile = build_detector(name, 2, pretrained=False), torch.randint(256, (1, 96, 96, 3), dtype=torch.uint8)
    for layer in detector.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1  # So one pass gives it real statistics.
    with torch.no_grad():
        if name.split("-")[0] in HEADS:  # They start with every cell alike.
            for weight in detector.head.parameters():
                weight.mul_(3 if weight.ndim == 4 else 1)
        detector.raw(torch.randint(256, (2, 96, 96, 3), dtype=torch.uint8))
        expected = detector.eval()(tile)
    graph = Device().load_for_tiles(float_graph(detector).SerializeToString())
    assert Network(graph, detector.head.plan.strides, ("aphid", "insect")).fits(96)
    for output, wanted in zip(graph(tile[0].numpy()), expected, strict=True):
        np.testing.assert_allclose(output, wanted, atol=0.02 * wanted.abs().max())


def test_a_model_with_attention_trains_counts_and_names_its_tile(cli, add_set, leaves):
    options = ("--arch", "yolov5s-aphid", "--steps", 2, "--mosaic", "--gridmask")
    assert cli("train", add_set("set"), "--out", "m", *options).status == 0
    model = read_model("m")
    assert (model.card.architecture, model.card.started_from) == ("yolov5s-aphid", "random weights")
    assert {tile.cut(np.zeros((90, 700, 3), np.uint8)).shape for tile in tiles(700, 90, model.plan)} == {(256, 256, 3)}
    assert list(greenfly.load("m").count(leaves[0].photo).counts) == ["aphid"]


def test_the_pepper_recipe_is_the_papers(leaves):
    assert (PEPPER.optimiser, PEPPER.momentum, PEPPER.weight_decay) == ("nesterov", 0.937, 0.0005)
    assert [PEPPER.learning_rate_at(epoch / 200, 0) for epoch in (3, 100, 200)] == pytest.approx(
        [0.01, 0.006, 0.002], rel=1e-3
    )
    assert steps_for(PEPPER, leaves[:32], 1.0) == 200 * 3  # 32 photos become 48 pictures, in batches of 16.


def test_the_cluster_recipe_is_the_papers():
    assert (CLUSTERS.optimiser, CLUSTERS.momentum, CLUSTERS.weight_decay, CLUSTERS.batch) == ("sgd", 0.9, 0.0005, 16)
    rates = [CLUSTERS.learning_rate_at(step / 12_000, step) for step in (249, 499, 8_999, 9_000, 11_999)]
    assert rates == pytest.approx([0.0005, 0.001, 0.001, 0.0001, 0.0001])


@pytest.fixture
def sgd_job(leaves, tmp_path):
    dataset = Dataset(Path("leaves"), ("aphid",), tuple(leaves[:6]))
    job = job_for(dataset, tmp_path / "model", 1, start=None, architecture="yolov5s")
    return replace(job, steps=4, recipe=replace(PEPPER, batch=4, crop=64, late_batch=4, late_crop=64))


def test_a_diverging_run_stops_and_keeps_its_last_good_checkpoint(sgd_job):
    trainer, sampler = prepare(sgd_job)

    def ruin(status):
        if status.steps == 2:
            trainer.detector.head.predictors[0].bias.data.fill_(float("nan"))

    with pytest.raises(GreenflyError, match=r"finite number at step 3.*model\.checkpoint"):
        fit(sgd_job, trainer, sampler, 0, ruin)
    trainer, sampler = prepare(sgd_job)
    Checkpoint(sgd_job).restore(trainer)
    assert trainer.steps == 1
    fit(sgd_job, trainer, sampler, 0, lambda _: None)
    assert trainer.steps == 4
    assert all(weight.isfinite().all() for weight in trainer.ema.parameters())


def test_a_gradient_that_is_not_finite_never_reaches_the_weights(sgd_job):
    trainer, sampler = prepare(sgd_job)
    trainer.detector.head.predictors[0].bias.register_hook(lambda gradient: gradient / 0)
    with pytest.raises(GreenflyError, match="finite"):
        fit(sgd_job, trainer, sampler, 0, lambda _: None)
    assert all(weight.isfinite().all() for weight in trainer.detector.parameters())


@pytest.mark.parametrize(("name", "in_8_bits"), [("greenfly", True), ("yolov5s", False)])
def test_our_network_alone_is_exported_in_8_bits(name, in_8_bits):
    detector = build_detector(name, 1, pretrained=False).eval()
    examples = list(np.random.default_rng(0).integers(256, size=(2, 64, 64, 3), dtype=np.uint8))
    nodes = onnx.load_from_string(counting_graph(detector, examples)).graph.node
    rounded = {node.output[0] for node in nodes if node.op_type == "DequantizeLinear"}
    assert {node.input[0] in rounded for node in nodes if node.op_type == "Conv"} == {in_8_bits}
