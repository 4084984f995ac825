"""One evaluator serves an op on tensors and on memrefs."""

import numpy as np
import pytest

from pyopt import ir
from pyopt.interpreter import CannotRunError, computes
from tests.interpreter.support import assert_faults, evaluate, main


class Accumulate(ir.DestinationStyle, name="interpreted.accumulate"):
    source = ir.Operand()
    dest = ir.Operand()
    result = ir.OptionalResult()
    destination_field = "dest"


@computes(Accumulate)
def _(source):
    return np.cumsum(source)


T, M, VIEW = "tensor<?xi8>", "memref<?xi8>", "memref<2xi8, strided<[1], offset: ?>>"


def accumulate(source, dest, type):
    results = f"-> {type}" if type == T else "-> ()"
    return f'{"%r = " * (type == T)}"interpreted.accumulate"({source}, {dest}) : ({type}, {type}) {results} // here\n'


def on(type):
    returned = "%r" if type == T else "%b"
    return main(f"{accumulate('%a', '%b', type)} return {returned} : {type}", f"%a: {type}, %b: {type}", type)


@pytest.mark.parametrize("type", [T, M])
def test_the_result_takes_the_type_and_needs_the_shape_of_the_destination(type):
    assert evaluate(on(type), [100, 100, 1], [0, 0, 0]).tolist() == [100, -56, -55]
    assert_faults(on(type), "shape", [1, 2], [0])


def test_only_what_is_read_must_be_defined():
    fresh = f"%m = memref.alloca(%c2) : {M}\n"
    assert evaluate(main(fresh + accumulate("%a", "%m", M), f"%a: {M}"), [1, 2]) is None
    assert_faults(main(fresh + accumulate("%m", "%a", M), f"%a: {M}"), "uninitialized", [1, 2])


def test_shifted_views_are_refused():
    views = "".join(f"%v{n} = memref.subview %a[%c{n}] [2] [1] : {M} to {VIEW}\n" for n in (0, 1))
    error = assert_faults(main(views + accumulate("%v0", "%v1", VIEW), f"%a: {M}"), "partly overlaps", [1, 2, 3])
    assert isinstance(error, CannotRunError)
