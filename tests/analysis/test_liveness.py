import math

import pyopt
from pyopt.analysis import Liveness, LiveRange, Numbering
from pyopt.analysis.liveness import live_bytes, peak

PROGRAM = """func.func @f(%x: f32, %c: i1) -> f32 {
  %early = arith.negf %x : f32
  %late = arith.negf %early : f32
  %unused = arith.negf %x : f32
  %chosen = scf.if %c -> f32 {
    scf.yield %early : f32
  } else {
    scf.yield %x : f32
  }
  cf.br ^loop
^exit:
  return %sum : f32
^loop:
  %sum = arith.addf %late, %chosen : f32
  cf.cond_br %c, ^loop, ^exit
}"""


def parsed():
    (function,) = pyopt.parse(PROGRAM).walk(pyopt.ir.FunctionLike)
    return function, {result.name.removeprefix("%"): result for op in function.walk() for result in op.results}


def test_a_definition_is_numbered_before_its_uses_whatever_the_order_of_the_text():
    function, _ = parsed()
    numbering = Numbering(function)
    assert sorted(numbering.ops, key=id) == sorted(function.walk(), key=id)
    assert all(numbering.position(value) < numbering.start[op] for op in numbering.ops for value in op.operands)


def test_a_use_within_a_region_lasts_to_the_end_of_its_op():
    function, values = parsed()
    liveness = Liveness(function)
    assert liveness.last_use(values["early"]) == liveness.numbering.end[values["chosen"].op]
    assert (liveness.last_use(values["unused"]), liveness.last_use(values["late"])) == (-1, math.inf)


def test_a_value_is_live_in_to_the_blocks_between_its_definition_and_its_uses():
    function, values = parsed()
    liveness, (_, end, loop) = Liveness(function), function.regions[0]
    found = {name: [liveness.is_live_in(values[name], block) for block in (loop, end)] for name in values}
    assert (found["early"], found["late"], found["sum"]) == ([False, False], [True, False], [False, True])


def test_a_range_that_ends_makes_room_for_one_that_starts():
    ranges = [LiveRange(0, 2, 8), LiveRange(1, 4, 4), LiveRange(2, 3, 16)]
    assert live_bytes(ranges, 5) == [8, 12, 20, 4, 0]
    assert (peak(ranges), peak([])) == ((20, 2), (0, 0))
