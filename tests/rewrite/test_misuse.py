"""What a newcomer gets wrong in calling the drivers is said at once."""

import pytest

import pyopt
from pyopt import ir
from pyopt.dialects import arith
from pyopt.rewrite import ConversionTarget, Patterns, apply_greedily, convert, match, variables

TEXT = "func.func @f(%x: i8) -> i8 {\n%r = arith.muli %x, %x : i8\nreturn %r : i8 }"
DRIVERS = [apply_greedily, lambda root, patterns: convert(root, ConversionTarget(illegal=["arith"]), patterns)]


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_pattern_that_forgets_to_return(driver):
    patterns = Patterns()

    @patterns.on(arith.MulI)
    def forgetful(op, rewriter):
        rewriter.replace(op, op.lhs)

    with pytest.raises(ir.MisuseError, match="'forgetful' replaced or erased its op, but did not return True"):
        driver(pyopt.parse(TEXT), patterns)


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_rule_that_is_in_no_set(driver):
    x, y = variables("x y")
    with pytest.raises(TypeError, match="not a Rule"):
        driver(pyopt.parse(TEXT), match(arith.MulI)(x, y) >> x)


def test_a_name_in_place_of_a_list():
    with pytest.raises(TypeError, match="take lists"):
        ConversionTarget(illegal="arith")
