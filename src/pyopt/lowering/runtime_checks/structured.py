"""Checks of `linalg` ops. Their shapes are checked once for the op, and not for each element."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt import ir
from pyopt.dialects import linalg
from pyopt.ir import LinearForm, Value
from pyopt.ir.linear import Nonlinear
from pyopt.lowering.runtime_checks.checker import CheckBuilder, checks
from pyopt.lowering.runtime_checks.conditions import all_of, any_zero, at_most, equal, in_range
from pyopt.lowering.runtime_checks.elements import require_index
from pyopt.lowering.runtime_checks.shapes import require_same_shape, shape_of
from pyopt.rewrite.emit import Range, constant, loops_carrying, maximum, minimum, size_of
from pyopt.rewrite.emit.indices import expand_map

_DISAGREES = "dimension {} of operand {}, of the shape {}, disagrees with dimension {} of operand {}, of the shape {}"


@checks(linalg.Structured)
def _loop_nest(op: linalg.Structured, checker: CheckBuilder) -> None:
    shapes = [shape_of(each) if isinstance(each.type, ir.TensorType | ir.MemRefType) else [] for each in op.operands]
    sources: dict[int, tuple[int, int]] = {}
    computed = []
    for index, map in enumerate(op.indexing_maps):
        for dim, loop in enumerate(map.positions):
            if loop is None:
                computed.append((index, dim))
                continue
            first, its_dim = sources.setdefault(loop, (index, dim))
            subjects = dim, index, shapes[index], its_dim, first, shapes[first]
            checker.require(equal(shapes[index][dim], shapes[first][its_dim]), _DISAGREES, *subjects)
    sizes = [shapes[index][dim] for _, (index, dim) in sorted(sources.items())]
    for index, dim in computed:
        map = op.indexing_maps[index].replace(results=op.indexing_maps[index].results[dim : dim + 1])
        for extreme in _extremes(checker, op, map, sizes, shapes[index][dim]):
            require_index(checker, op.operands[index], dim, extreme, unless=[any_zero(sizes)])


def _extremes(
    checker: CheckBuilder, op: linalg.Structured, map: ir.AffineMap, sizes: Sequence[LinearForm], limit: LinearForm
) -> Sequence[LinearForm | Value]:
    """The least and the greatest value of a map with one result, over loops of these sizes."""
    loops = ir.Block([ir.INDEX] * len(sizes)).arguments
    (form,) = LinearForm.apply(map, loops)
    if not any(isinstance(atom, Nonlinear) for atom in form.coefficients):
        slopes = [(form.coefficients.get(loop, 0), size - 1) for loop, size in zip(loops, sizes, strict=True)]
        lowest, highest = (sum(side(slope, 0) * reach for slope, reach in slopes) for side in (min, max))
        return [LinearForm(form.constant) + lowest, LinearForm(form.constant) + highest]

    # With a division in the map, they are found by running the loops that it depends on, unless they are proved safe.
    used, zero = sorted(map.results[0].dims), constant(0)
    proved: list[bool] = []

    def widen(indices: Sequence[Value], extremes: Sequence[Value]) -> list[Value]:
        point = [dict(zip(used, indices, strict=True)).get(loop, zero) for loop in range(len(sizes))]
        proved.append(checker.proves(in_range(LinearForm.apply(map, point)[0], limit)))
        (index,) = expand_map(map, point)
        return [minimum(extremes[0], index), maximum(extremes[1], index)]

    ranges = [Range(0, size_of(op.operands[op.loop_sources[d][0]], op.loop_sources[d][1])) for d in used]
    extremes = loops_carrying(ranges, [zero, zero], widen)
    return [] if all(proved) else extremes


@checks(linalg.Relayout)
def _relayout(op: linalg.Relayout, checker: CheckBuilder) -> None:
    plain, packed = (op.source, op.dest) if isinstance(op, linalg.Pack) else (op.dest, op.source)
    sizes, tiles = shape_of(plain), [LinearForm.of(tile) for tile in op.inner_tiles]
    tile_of = dict(zip(op.inner_dims_pos, tiles, strict=True))
    checker.require(all_of(at_most(1, tile) for tile in tiles), "the shape of a tile must be positive, not {}", tiles)
    counts = [sizes[dim].ceildiv(tile_of.get(dim, 1)) for dim in op.outer_order]
    require_same_shape(checker, shape_of(packed), [*counts, *tiles])
    if isinstance(op, linalg.Pack) and op.padding_value is None:
        whole = all_of(equal(sizes[dim] % tile, 0) for dim, tile in tile_of.items())
        checker.require(whole, "tiles of {} need a padding value for the shape {}", tiles, sizes)
