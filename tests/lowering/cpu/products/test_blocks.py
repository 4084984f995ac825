import itertools
import random
from math import ceil, prod

import pytest

from pyopt.lowering.cpu.nest import Loop
from pyopt.lowering.cpu.products.blocks import Blocks


def blocks_of(extents, wanted, unit):
    return Blocks([Loop(extent, (1,)) for extent in extents], wanted, unit)


@pytest.mark.parametrize(
    ("extents", "wanted", "unit", "sizes"),
    [
        ([1000], 60, 6, [60]),
        ([50], 60, 6, [50]),
        ([7, 7], 30, 6, [4, 7]),
        ([56, 56], 24, 24, [3, 56]),
        ([2, 48, 48], 24, 24, [1, 1, 24]),
    ],
)
def test_a_block_is_the_first_box_that_wastes_nothing(extents, wanted, unit, sizes):
    assert blocks_of(extents, wanted, unit).sizes == sizes


@pytest.mark.parametrize("seed", range(40))
def test_partial_tiles_cost_little_and_have_the_stated_widths(seed):
    rng = random.Random(seed)
    extents, unit = [rng.randint(2, 30) for _ in range(rng.randint(1, 3))], rng.choice([1, 4, 6, 24])
    blocks = blocks_of(extents, unit * rng.randint(1, 12), unit)
    shares = [
        [min(step, extent - start) for start in range(0, extent, step)]
        for extent, step in zip(extents, blocks.sizes, strict=True)
    ]
    widths = [min(unit, prod(box) - first) for box in itertools.product(*shares) for first in range(0, prod(box), unit)]
    assert sum(widths) == prod(extents)
    assert len(widths) <= 1.01 * ceil(prod(extents) / unit)
    assert blocks.widths == sorted(set(widths), reverse=True)
