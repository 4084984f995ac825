"""Convolutions and poolings that are split for a lower peak."""

from math import prod
from random import Random

import numpy as np
import pytest

from pyopt.interpreter import execute
from pyopt.memory.tensors import splitting
from tests.memory.costs import agreeing, cost, numbers
from tests.support import count, transformed

CONV, POOL = "linalg.conv_2d_nchw_fchw", "linalg.pooling_nchw_max"
IN_STEP = "affine_map<(n, c, h, w) -> (n, c, h, w)>"


def type_of(shape):
    return f"tensor<{'x'.join(map(str, shape))}xf32>"


class Network:
    """Each layer takes the result of the one before. Numbers are small integers, so that sums are exact."""

    def __init__(self, *shape):
        self.arguments, self.signature, self.lines = [], [], ["%c = arith.constant 2.0 : f32"]
        self.shape, self.last = shape, self.argument(*shape)

    def __str__(self):
        type = type_of(self.shape)
        body = "\n".join(self.lines)
        return f"func.func @main({', '.join(self.signature)}) -> {type} {{\n{body}\nreturn {self.typed}\n}}"

    @property
    def typed(self):
        return f"{self.last} : {type_of(self.shape)}"

    def argument(self, *shape):
        self.arguments.append((numbers(*shape) // 4).astype(np.float32))
        self.signature.append(f"%a{len(self.arguments)}: {type_of(shape)}")
        return f"%a{len(self.arguments)}"

    def define(self, text):
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def empty(self, shape):
        return f"{self.define(f'tensor.empty() : {type_of(shape)}')} : {type_of(shape)}"

    def layer(self, text, shape):
        self.last, self.shape = self.define(text), shape
        return self

    def pad(self, low=(1, 1), high=(1, 1)):
        low, high = [0, 0, *low], [0, 0, *high]
        shape = tuple(map(sum, zip(self.shape, low, high, strict=True)))
        border = "{ ^bb0(%n: index, %k: index, %h: index, %w: index): tensor.yield %c : f32 }"
        types = f"{type_of(self.shape)} to {type_of(shape)}"
        return self.layer(f"tensor.pad {self.last} low{low} high{high} {border} : {types}", shape)

    def window(self, op, channels, size, stride=1, dilation=1):
        batch, depth, *image = self.shape
        shape = batch, channels, *((n - dilation * (size - 1) - 1) // stride + 1 for n in image)
        taps = (size, size) if op == POOL else (channels, depth, size, size)
        bias = f"{self.argument(channels)} : {type_of([channels])}"
        start = self.define(f"linalg.broadcast ins({bias}) outs({self.empty(shape)}) dimensions = [0, 2, 3]")
        steps = f"{{strides = dense<{stride}> : vector<2xi64>, dilations = dense<{dilation}> : vector<2xi64>}}"
        inputs = f"{self.last}, {self.argument(*taps)} : {type_of(self.shape)}, {type_of(taps)}"
        return self.layer(f"{op} {steps} ins({inputs}) outs({start} : {type_of(shape)}) -> {type_of(shape)}", shape)

    def pool(self, size=2, stride=2):
        return self.window(POOL, self.shape[1], size, stride)

    def elementwise(self, body="%y = arith.maximumf %x, %c : f32"):
        loops = ", ".join(['"parallel"'] * 4)
        return self.layer(
            f"""linalg.generic {{indexing_maps = [{IN_STEP}, {IN_STEP}], iterator_types = [{loops}]}}
              ins({self.typed}) outs({self.empty(self.shape)}) {{
                ^bb0(%x: f32, %old: f32): {body} linalg.yield %y : f32
              }} -> {type_of(self.shape)}""",
            self.shape,
        )

    def cost(self, saved_by):
        return cost(str(self), *self.arguments, saved_by=saved_by)

    def count(self, op, pipeline="bufferize-pipeline"):
        return count(transformed(str(self), pipeline), op)


def padded_image():
    return Network(1, 3, 96, 96).pad().window(CONV, 2, 3)


def test_a_padded_argument_is_read_where_it_lies_but_for_its_edges():
    network = padded_image()
    found = network.cost(saved_by="split-at-peak")
    assert found.bytes_copied < network.arguments[0].nbytes / 10
    assert found.peak_bytes < 1.1 * 4 * prod(network.shape)


@pytest.mark.parametrize("tap", [np.nan, np.inf])
def test_the_padding_still_meets_the_filter(tap):
    network = Network(1, 3, 96, 96).pad().window(CONV, 2, 3)
    network.lines[0] = "%c = arith.constant 0.0 : f32"
    network.arguments[-1][0, 0, 0, 0] = tap
    module = agreeing(str(network), "bufferize-pipeline", *network.arguments)
    assert count(module, CONV) == 5
    assert np.isnan(execute(module, network.arguments).results[0][0, 0, 0]).all()


@pytest.mark.parametrize("batch", [1, 2])
def test_half_of_what_is_pooled_is_alive_at_a_time(batch):
    network = Network(batch, 1, 66, 66).window(CONV, 16, 3).elementwise()
    activations = 4 * prod(network.shape)
    found = network.pool().pad().cost(saved_by="split-at-peak")
    assert (found.copies, found.peak_bytes) == (0, activations / 2 + 4 * prod(network.shape))


def test_a_dimension_of_one_has_an_empty_half():
    network = Network(1, 2, 1, 1).elementwise().window(CONV, 8, 1, stride=2, dilation=2)
    agreeing(str(network), "bufferize-pipeline", *network.arguments)


def test_nothing_is_split_below_the_peak_or_for_a_few_bytes():
    assert padded_image().window(CONV, 64, 1).count(CONV) == 2
    assert Network(1, 3, 32, 32).pad().window(CONV, 2, 3).count(CONV) == 1


def test_an_op_that_asks_where_it_is_gets_the_same_answer_in_each_half():
    body = "%i = linalg.index 1 : index %k = arith.index_cast %i : index to i32 %f = arith.sitofp %k : i32 to f32"
    network = Network(1, 1, 66, 66).window(CONV, 16, 3).elementwise(f"{body} %y = arith.addf %x, %f : f32").pool()
    assert count(agreeing(str(network), "bufferize-pipeline", *network.arguments), POOL) == 2


def test_no_read_of_the_image_moves_past_a_write_to_a_buffer():
    network = padded_image()
    network.signature.append("%m: memref<f32>")
    network.lines.insert(2, "memref.store %c, %m[] : memref<f32>")
    assert network.count(CONV, "split-at-peak") == 1


def test_no_read_of_the_image_moves_past_a_write_to_it():
    network = Network(1, 3, 96, 96)
    image = network.typed
    network.pad().window(CONV, 16, 3).define(f"linalg.fill ins(%c : f32) outs({image}) -> {type_of((1, 3, 96, 96))}")
    assert network.pool().count(POOL, "split-at-peak") == 1


def test_splitting_can_be_turned_off():
    assert padded_image().count(CONV, "bufferize-pipeline{split-at-peak=false}") == 1


def random_network(random):
    network = Network(*(random.randint(1, 3) for _ in "nc"), *(random.randint(24, 40) for _ in "hw"))
    for _ in range(random.randint(1, 3)):
        if random.random() < 0.6:
            network.pad(*([random.randrange(4) for _ in "hw"] for _ in range(2)))
        if min(network.shape[2:]) >= 5 and random.random() < 0.8:
            network.window(CONV, random.randint(1, 8), *(random.randint(1, most) for most in (3, 3, 2)))
        if random.random() < 0.5:
            network.elementwise()
        if min(network.shape[2:]) >= 3 and random.random() < 0.6:
            network.pool(random.randint(1, 3), random.randint(1, 3))
    return network


def test_random_networks_keep_their_results_and_cost_no_more(monkeypatch):
    monkeypatch.setattr(splitting, "_LEAST_SAVING", 1)
    lowered = 0
    for seed in range(40):
        network = random_network(Random(seed))
        whole = execute(transformed(str(network), "bufferize-pipeline{split-at-peak=false}"), network.arguments)
        split = network.cost(saved_by=None)
        assert split.peak_bytes <= whole.statistics.peak_bytes
        assert split.bytes_copied <= whole.statistics.bytes_copied
        lowered += split.peak_bytes < whole.statistics.peak_bytes
    assert lowered >= 10
