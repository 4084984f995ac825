"""Fusion of affine nests, and code motion of whole branches and loops."""

import pytest

import pyopt
from tests.support import count, parse
from tests.transforms.equivalence import checked


def function(*nests, end=""):
    text = f"""func.func @main(%x: M) -> M {{
      %t = memref.alloc() : M
      %r = memref.alloc() : M
      memref.copy %x, %r : M to M
      {" ".join(nests)}
      {end}
      return %r : M
    }}"""
    return text.replace(" M", " memref<12xi32>")


def copy(source, target, *loops):
    heads = "".join(f"affine.for {loop} {{" for loop in loops)
    return f"{heads} %v = affine.load {source} : M affine.store %v, {target} : M {'}' * len(loops)}"


PRODUCE = copy("%x[%i]", "%t[%i]", "%i = 0 to 12")
CLOBBER = copy("%x[0]", "%x[%i]", "%i = 1 to 5")


@pytest.mark.parametrize(
    ("nests", "loops"),
    [
        # The producer cannot sink below the second nest, so its consumer rises, if it can.
        ([PRODUCE, CLOBBER, copy("%t[%i]", "%r[%i]", "%i = 0 to 12")], 2),
        ([PRODUCE, CLOBBER, copy("%t[%i]", "%x[11 - %i]", "%i = 0 to 12")], 3),
        ([copy("%x[%i + %j]", "%t[4 * %i + %j]", "%i = 0 to 3", "%j = 0 to 4"), copy("%t[%k + 4 * %l]", "%r[3 * %k + %l]", "%k = 0 to 4", "%l = 0 to 3")], 2),
    ],
)  # fmt: skip
def test_nests_fuse(nests, loops):
    assert count(checked(function(*nests), "affine-loop-fusion"), "affine.for") == loops


def test_a_slice_may_be_the_same_in_every_iteration():
    inner = copy("%t[%j]", "%r[%i]", "%j = 1 to 3") + copy("%t[%j]", "%r[%i + 6]", "%j = 2 to 4")
    module = checked(function(PRODUCE, f"affine.for %i = 0 to 3 {{ {inner} }}"), "affine-loop-fusion")
    assert "0 to 12" not in str(module) and "1 to 4" in str(module)


@pytest.mark.parametrize(("end", "frees"), [("", 0), ("memref.dealloc %t : M", 2)])
def test_a_private_buffer_is_freed_as_the_shared_one_is(end, frees):
    readers = [copy("%t[%i]", target, "%i = 0 to 3") for target in ("%r[%i]", "%r[%i + 4]")]
    module = checked(function(PRODUCE, *readers, end=end), "affine-loop-fusion{mode=producer}")
    assert (count(module, "memref.alloc"), count(module, "memref.dealloc")) == (3, frees)


def test_a_long_chain_fuses_in_groups():
    nests = [copy("%r[%i]", "%r[%i]", "%i = 0 to 12")] * 34
    assert count(checked(function(*nests), "affine-loop-fusion"), "affine.for") == 2


@pytest.mark.parametrize(
    ("bound", "source", "moves"),
    [("4 - i", "%x[%k]", True), ("3 - i", "%x[%k]", False), ("4 - i", "%r[%k + 1]", False)],
)
def test_a_loop_leaves_one_that_surely_runs_unless_it_reads_what_it_writes(bound, source, moves):
    inner = copy(source, "%r[%k]", "%k = 0 to 5")
    text = function(f"affine.for %i = 0 to 4 {{ affine.for %j = 0 to affine_map<(i) -> ({bound})>(%i) {{ {inner} }} }}")
    module = checked(text, "affine-loop-invariant-code-motion")
    (store,) = (op for op in module.walk() if op.name == "affine.store")
    assert sum(op.name == "affine.for" for op in store.ancestors()) == (1 if moves else 3)


def test_a_producer_stays_whole_for_a_reader_of_the_whole_buffer():
    reader = "affine.for %i = 0 to 4 { %v = affine.load %t[%i] : M memref.copy %t, %r : M to M }"
    module = parse(function(PRODUCE, reader))
    pyopt.check(module, "affine-loop-fusion", trials=1)
    assert "0 to 12" in str(module)
