"""The passes and analyses serve a loop that a plugin defines, and its dialect loads when it is first met."""

import sys

import pytest

import pyopt
from pyopt import ir
from pyopt.analysis import DependenceAnalysis, ValueBounds
from pyopt.ir.traits import Pure, ReturnLike, Terminator
from tests.support import parse, transformed


class Repeat(ir.CountedLoop, name="looping.repeat"):
    count = ir.Operand(ir.INDEX)
    inits = ir.Operands()
    body = ir.Body("looping.next")
    outputs = ir.Results(like="inits")

    def inductions(self):
        return [ir.Induction.of(self.induction_variable, 0, self.count, 1)]


class Next(ir.Op, name="looping.next", traits=[Pure, ReturnLike, Terminator]):
    values = ir.Operands()


class Root(ir.Op, name="looping.root", traits=[ir.traits.NoEffects]):
    """Undefined for a negative number."""

    number = ir.Operand(ir.INDEX)
    result = ir.Result(ir.INDEX)

    def speculatability(self):
        is_safe = ValueBounds().is_non_negative(self.number)
        return ir.Speculatability.ALWAYS if is_safe else ir.Speculatability.NEVER


def repeated(body, count="%n"):
    return f"""func.func @f(%n: index, %m: memref<?xindex>, %t: tensor<?xf32>) {{
      %c8 = arith.constant 8 : index
      "looping.repeat"({count}) ({{
      ^body(%i: index):
        {body}
        "looping.next"() : () -> ()
      }}) : (index) -> ()
      return
    }}"""


def left_in_loop(module):
    return [op.name for op in next(module.walk(Repeat)).body_block][:-1]


@pytest.mark.parametrize(
    ("body", "count", "stays"),
    [
        ("%a = arith.muli %n, %n : index\n%b = arith.addi %a, %i : index", "%n", ["arith.addi"]),
        ("%s = tensor.extract_slice %t[0] [%n] [1] : tensor<?xf32> to tensor<?xf32>", "%n", ["tensor.extract_slice"]),
        ("%s = tensor.extract_slice %t[0] [%n] [1] : tensor<?xf32> to tensor<?xf32>", "%c8", []),
        ('%r = "looping.root"(%n) : (index) -> index', "%n", ["looping.root"]),
        ('%r = "looping.root"(%c8) : (index) -> index', "%n", []),
    ],
)
def test_invariants_leave_the_loop(body, count, stays):
    assert left_in_loop(transformed(repeated(body, count), "loop-invariant-code-motion")) == stays


@pytest.mark.parametrize("pipeline", ["buffer-loop-hoisting", "rotate-loop-buffers"])
def test_an_allocation_leaves_the_loop(pipeline):
    body = """%b = memref.alloc() : memref<index>
        memref.store %i, %b[] : memref<index>
        memref.dealloc %b : memref<index>"""
    assert left_in_loop(transformed(repeated(body), pipeline)) == ["memref.store"]


def test_the_induction_variable_is_bounded():
    loop = next(parse(repeated("", "%c8")).walk(Repeat))
    assert ValueBounds().interval(loop.induction_variable) == (0, 7)


def test_a_dependence_has_its_distance():
    body = """%x = memref.load %m[%i] : memref<?xindex>
        %j = arith.addi %i, %c8 : index
        memref.store %x, %m[%j] : memref<?xindex>"""
    analysis = DependenceAnalysis(parse(repeated(body)))
    load, store = analysis.accesses()
    assert [each.distances for each in analysis.dependences(store, load)] == [[(8, 8)]]
    assert DependenceAnalysis(short := parse(repeated(body, "%c8"))).is_parallel(next(short.walk(Repeat)))


@pytest.fixture
def register(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    ir.all_op_classes()
    monkeypatch.setattr(ir.registry, "_DIALECT_MODULES", dict(ir.registry._DIALECT_MODULES))

    def write(dialect, source):
        (tmp_path / f"{dialect}_dialect.py").write_text(source)
        ir.register_dialect(dialect, f"{dialect}_dialect")

    return write


def test_a_dialect_is_imported_when_it_is_first_met(register):
    register("lazy", 'from pyopt import ir\nclass Nop(ir.Op, name="lazy.nop"):\n    format = "attr-dict"')
    parse("func.func private @f()")
    assert "lazy_dialect" not in sys.modules
    assert "lazy.nop" in str(parse("lazy.nop"))


def test_a_dialect_that_fails_to_load_is_named(register):
    register("broken", "\nnonsense")
    with pytest.raises(pyopt.Error, match=r"broken_dialect.py:2:1.*'broken_dialect' failed to load: NameError"):
        parse("broken.op")


def test_a_dialect_has_one_module():
    with pytest.raises(ValueError, match="'arith' is already defined"):
        ir.register_dialect("arith", "other")


def test_only_the_edited_function_is_repaired():
    repaired = []

    class Fragile(ir.Repairable, name="looping.fragile"):
        def repair(self):
            repaired.append(self.parent_op.sym_name)

    body = '"looping.fragile"() : () -> ()\nreturn'
    transformed(f"func.func @a() {{ {body} }} func.func @b() {{ %c = arith.constant 0 : index\n{body} }}", "cse")
    assert repaired == ["b"]
