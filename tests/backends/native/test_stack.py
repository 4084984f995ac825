"""Native code raises an error where it would overflow its stack."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import pyopt

pytest.importorskip("llvmlite")

DESCENT = """
func.func @main(%n: index) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %done = arith.cmpi eq, %n, %c0 : index
  %r = scf.if %done -> index { scf.yield %c0 : index } else {
    %m = arith.subi %n, %c1 : index
    CALL
    %s = arith.addi %below, %c1 : index
    scf.yield %s : index
  }
  return %r : index
}
func.func private @other(%n: index) -> index {
  %r = call @main(%n) : (index) -> index
  return %r : index
}"""
CALLS = {
    "direct": "%below = func.call @main(%m) : (index) -> index",
    "mutual": "%below = func.call @other(%m) : (index) -> index",
    "indirect": """
        %f = func.constant @main : (index) -> index
        %g = func.constant @other : (index) -> index
        %odd = arith.index_cast %m : index to i1
        %h = arith.select %odd, %f, %g : (index) -> index
        %below = func.call_indirect %h(%m) : (index) -> index""",
    "with a buffer": """
        %b = memref.alloca() : memref<64xindex>
        linalg.fill ins(%m : index) outs(%b : memref<64xindex>)
        %c63 = arith.constant 63 : index
        %at = arith.andi %m, %c63 : index
        %k = memref.load %b[%at] : memref<64xindex>
        %below = func.call @main(%k) : (index) -> index""",
}


def scratch(type, sizes):
    """Gives back its argument, by way of a buffer on the stack."""
    return pyopt.compile(
        pyopt.parse(f"""
        func.func @main(%n: index) -> index {{
          %b = memref.alloca({sizes}) : {type}
          %c1 = arith.constant 1 : index
          %last = arith.subi %n, %c1 : index
          %half = arith.shrui %n, %c1 : index
          memref.store %c1, %b[%last] : {type}
          memref.store %last, %b[%half] : {type}
          %x = memref.load %b[%last] : {type}
          %r = arith.addi %x, %last : index
          return %r : index
        }}""")
    )


@pytest.mark.parametrize("call", CALLS)
def test_recursion_runs_deep_and_then_raises(call):
    descend = pyopt.compile(pyopt.parse(DESCENT.replace("CALL", CALLS[call])))
    with pytest.raises(pyopt.Error, match=r"stack overflow: calls of @\w+ nest too deeply"):
        descend(1 << 40)
    assert descend(100_000) == 100_000


def test_an_endless_tail_call_raises():
    endless = pyopt.compile(pyopt.parse("func.func @main() { call @main() : () -> ()\nreturn }"))
    with pytest.raises(pyopt.Error, match="stack overflow"):
        endless()


@pytest.mark.parametrize("length", [1 << 30, 1 << 61, -1])
def test_a_dynamic_alloca_that_does_not_fit_raises_at_its_line(length):
    function = scratch("memref<?xindex>", "%n")
    with pytest.raises(pyopt.Error) as caught:
        function(length)
    assert caught.value.location.line == 3
    assert function(1 << 23) == 1 << 23


def test_a_fixed_alloca_that_does_not_fit_raises():
    with pytest.raises(pyopt.Error, match="stack overflow: this allocation"):
        scratch("memref<1000000000xindex>", "")(9)


def test_the_size_of_the_callers_stack_does_not_matter():
    function = scratch("memref<1000000xindex>", "")
    before = threading.stack_size(256 << 10)
    try:
        with ThreadPoolExecutor(2) as pool:
            assert list(pool.map(function, [9, 1_000_000])) == [9, 1_000_000]
    finally:
        threading.stack_size(before)


def test_an_argument_by_value_that_does_not_fit_is_refused():
    module = pyopt.parse("""
    llvm.func @first(%p: !llvm.ptr {llvm.byval = !llvm.array<300000000 x i8>}) { llvm.return }
    llvm.func @main() { llvm.return }""")
    with pytest.raises(pyopt.Error, match="takes too much by value") as caught:
        pyopt.compile(module)
    assert caught.value.location.line == 2
