import pytest

from tests.lowering.behaviour import lowered_alike
from tests.support import count

LOOP = """func.func @main(%low: i8, %high: i8) -> (i8, i8) {
  %step = arith.constant 3 : i8
  %r:2 = scf.for SIGN %i = %low to %high step %step iter_args(%a = %low, %b = %high) -> (i8, i8) : i8 {
    %p = arith.muli %a, %step : i8
    %s = arith.addi %p, %i : i8
    scf.yield %b, %s : i8, i8
  }
  return %r#0, %r#1 : i8, i8
}"""


@pytest.mark.parametrize("sign", ["", "unsigned"])
def test_any_number_of_trips_gives_the_same_result(sign):
    bounds = [(0, 0), (5, 2), (0, 3), (0, 12), (1, 14), (-7, 30), (-120, 120), (100, -20)]
    module = lowered_alike(LOOP.replace("SIGN", sign), "scf-loop-unroll{unroll-factor=4}", *bounds)
    assert (count(module, "scf.for"), count(module, "arith.muli")) == (2, 5)


@pytest.mark.parametrize("sign", ["", "unsigned"])
@pytest.mark.parametrize("options", ["", "{peel-front}"])
def test_peeling_keeps_every_trip(sign, options):
    bounds = [(0, 0), (5, 2), (0, 2), (0, 12), (1, 14), (-7, 30), (-120, 120), (100, -20)]
    assert count(lowered_alike(LOOP.replace("SIGN", sign), f"scf-for-loop-peeling{options}", *bounds), "scf.for") == 2
