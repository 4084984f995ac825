"""Loops give back the stack that their trips take."""

import subprocess

import pytest

from tests.lowering.llvm.agreement import FULL, assert_agrees
from tests.support import count, transformed, upstream_tool

HELPERS = """
func.func private @first(%u: memref<*xindex>) -> index {
  %c0 = arith.constant 0 : index
  %m = memref.cast %u : memref<*xindex> to memref<?xindex>
  %x = memref.load %m[%c0] : memref<?xindex>
  return %x : index
}
func.func private @same(%u: memref<*xindex>) -> memref<*xindex> { return %u : memref<*xindex> }
"""


def stored_and_loaded(type, sizes="", load="%x = memref.load %b[%c0] : TYPE"):
    return f"%b = memref.alloca({sizes}) : TYPE\nmemref.store %i, %b[%c0] : TYPE\n{load}".replace("TYPE", type)


UNRANKED = "memref.store %i, %cell[%c0] : memref<1xindex>\n%u = memref.cast %cell : memref<1xindex> to memref<*xindex>"
FIRST = "%x = func.call @first(%u) : (memref<*xindex>) -> index"
TRIPS = {
    "fixed": stored_and_loaded("memref<64xindex>"),
    "too large to hoist": stored_and_loaded("memref<200000xindex>"),
    "dynamic": stored_and_loaded("memref<?xindex>", "%c64"),
    "descriptor": f"{UNRANKED}\n{FIRST}",
    "returned descriptor": f"""{UNRANKED}
        %v = func.call @same(%u) : (memref<*xindex>) -> memref<*xindex>
        %x = func.call @first(%v) : (memref<*xindex>) -> index""",
    "descriptor out of a scope": f"""
        %v = memref.alloca_scope -> memref<*xindex> {{
          {UNRANKED}
          memref.alloca_scope.return %u : memref<*xindex>
        }}
        %x = func.call @first(%v) : (memref<*xindex>) -> index""",
    "indirect call": stored_and_loaded("memref<?xindex>", "%c64", """
        %u = memref.cast %b : TYPE to memref<*xindex>
        %f = func.constant @first : (memref<*xindex>) -> index
        %x = func.call_indirect %f(%u) : (memref<*xindex>) -> index"""),
    "in a branch": f"""
        %odd = arith.index_cast %i : index to i1
        %x = scf.if %odd -> index {{
          {stored_and_loaded("memref<?xindex>", "%c64").replace("%x", "%y")}
          scf.yield %y : index
        }} else {{ scf.yield %i : index }}""",
    "read in an inner loop": stored_and_loaded("memref<?xindex>", "%c64", """
        %x = scf.for %j = %c0 to %c2 step %c1 iter_args(%ignored = %c0) -> index {
          %inner = memref.alloca(%c64) : TYPE
          linalg.fill ins(%j : index) outs(%inner : TYPE)
          %y = memref.load %b[%c0] : TYPE
          scf.yield %y : index
        }"""),
}  # fmt: skip
LOOPS = {
    "for": """
        %r = scf.for %i = %c0 to %n step %c1 iter_args(%a = %c0) -> index {
          TRIP
          %s = arith.addi %a, %x : index
          scf.yield %s : index
        }""",
    "while": """
        %end, %r = scf.while (%i = %c0, %a = %c0) : (index, index) -> (index, index) {
          TRIP
          %s = arith.addi %a, %x : index
          %next = arith.addi %i, %c1 : index
          %more = arith.cmpi ult, %next, %n : index
          scf.condition(%more) %next, %s : index, index
        } do {
        ^bb0(%k: index, %t: index):
          scf.yield %k, %t : index, index
        }""",
    "branches": """
        cf.br ^trip(%c0, %c0 : index, index)
        ^trip(%i: index, %a: index):
          TRIP
          %r = arith.addi %a, %x : index
          %next = arith.addi %i, %c1 : index
          %more = arith.cmpi ult, %next, %n : index
          cf.cond_br %more, ^trip(%next, %r : index, index), ^done
        ^done:""",
}
CARRIED_DESCRIPTORS = """
    %zero = memref.alloca() : memref<1xindex>
    memref.store %c0, %zero[%c0] : memref<1xindex>
    %u0 = memref.cast %zero : memref<1xindex> to memref<*xindex>
    %r, %last:2 = scf.for %i = %c0 to %n step %c1 iter_args(%a = %c0, %p = %u0, %q = %u0)
        -> (index, memref<*xindex>, memref<*xindex>) {
      UNRANKED
      %v = func.call @same(%p) : (memref<*xindex>) -> memref<*xindex>
      %x = func.call @first(%u) : (memref<*xindex>) -> index
      %nothing = func.call @first(%v) : (memref<*xindex>) -> index
      %s = arith.addi %a, %x : index
      %t = arith.addi %s, %nothing : index
      scf.yield %t, %v, %u : index, memref<*xindex>, memref<*xindex>
    }""".replace("UNRANKED", UNRANKED)
SUMS = {f"{loop}, {trip}": LOOPS[loop].replace("TRIP", TRIPS[trip]) for loop in LOOPS for trip in TRIPS}
SUMS["carried descriptors"] = CARRIED_DESCRIPTORS
PIPELINE = "convert-linalg-to-loops," + FULL


def program(loop, name="main"):
    constants = "\n".join(f"%c{number} = arith.constant {number} : index" for number in (0, 1, 2, 64))
    return f"""
        func.func @{name}(%n: index) -> index {{
          {constants}
          %cell = memref.alloca() : memref<1xindex>
          {loop}
          return %r : index
        }}"""


@pytest.mark.parametrize("name", SUMS)
def test_releasing_the_stack_keeps_the_result(name):
    assert_agrees(HELPERS + program(SUMS[name]), (1,), (4,), pipeline=PIPELINE)


@pytest.mark.parametrize(
    "pipeline",
    [
        PIPELINE,
        "convert-linalg-to-loops,convert-scf-to-cf,convert-func-to-llvm,finalize-memref-to-llvm,convert-to-llvm{full}",
    ],
)
def test_a_million_trips_fit_the_stack_of_upstreams_runner(pipeline):
    trips = 10**6
    calls = [
        f"%r{at} = call @sum{at}(%n) : (index) -> index\n%s{at + 1} = arith.addi %s{at}, %r{at} : index"
        for at in range(len(SUMS))
    ]
    main = f"""
        func.func @main() -> i64 {{
          %n = arith.constant {trips} : index
          %s0 = arith.constant 0 : index
          {" ".join(calls)}
          %r = arith.index_cast %s{len(SUMS)} : index to i64
          return %r : i64
        }}"""
    text = HELPERS + "".join(program(loop, f"sum{at}") for at, loop in enumerate(SUMS.values())) + main
    command = [upstream_tool("mlir-runner"), "-O0", "--entry-point-result=i64"]
    done = subprocess.run(command, input=str(transformed(text, pipeline)), capture_output=True, text=True)
    assert done.stdout.split() == [str(len(SUMS) * sum(range(trips)))], done.stderr[:500]


def test_a_small_alloca_gets_one_slot_for_all_trips():
    lowered = transformed(program(SUMS["for, fixed"]), FULL)
    assert count(lowered, "llvm.intr.stacksave") == 0
    assert all(op.block is op.block.region.entry for op in lowered.walk() if op.name == "llvm.alloca")


@pytest.mark.parametrize(("type", "sizes"), [("memref<1xindex>", ""), ("memref<?xindex>", "%c1")])
@pytest.mark.parametrize(
    ("put", "get"),
    [
        ("", "%old = memref.cast %carried : memref<?xindex> to memref<?xindex>"),
        ("memref.store %new, %box[] : memref<memref<?xindex>>", "%old = memref.load %box[] : memref<memref<?xindex>>"),
    ],
    ids=["carried", "stored"],
)
def test_an_alloca_that_the_next_trip_reads_is_kept(type, sizes, put, get):
    carried = "%new" if not put else "%start"
    loop = f"""
        %box = memref.alloca() : memref<memref<?xindex>>
        %start = memref.cast %cell : memref<1xindex> to memref<?xindex>
        memref.store %c64, %cell[%c0] : memref<1xindex>
        memref.store %start, %box[] : memref<memref<?xindex>>
        cf.br ^trip(%c0, %start : index, memref<?xindex>)
        ^trip(%i: index, %carried: memref<?xindex>):
          {get}
          %b = memref.alloca({sizes}) : {type}
          %new = memref.cast %b : {type} to memref<?xindex>
          memref.store %i, %new[%c0] : memref<?xindex>
          {put}
          %r = memref.load %old[%c0] : memref<?xindex>
          %next = arith.addi %i, %c1 : index
          %more = arith.cmpi ult, %next, %n : index
          cf.cond_br %more, ^trip(%next, {carried} : index, memref<?xindex>), ^done
        ^done:"""
    assert_agrees(program(loop), (1,), (5,))
