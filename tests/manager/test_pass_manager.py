from typing import Literal

import pytest

import pyopt
from pyopt.dialects import func
from pyopt.manager import (
    Instrumentation,
    InvalidOutputError,
    Pass,
    PassManager,
    Pipeline,
    Statistics,
    base,
    option,
)
from pyopt.passes import CSE

NESTED = "func.func private @f()\nmodule @inner { func.func private @g() }\nfunc.func private @h()"


class Visit(Pass):
    flag: bool = option(default=False, help="")
    count: int = option(default=1, help="", name="how-many")
    scale: float | None = option(default=None, help="")
    mode: Literal["a", "b"] = option(default="a", help="")
    sizes: tuple[int, ...] = option(default=(), help="")
    text: str = option(default="", help="")

    def run(self, op):
        self.statistics["visits"] += 1


class Twice(Pipeline):
    def passes(self, op):
        return [Visit(count=1), Visit(count=2)]


class Spoil(Pass):
    def run(self, op):
        op.regions[0].entry.add_argument(pyopt.ir.I1)


class Log(Instrumentation):
    def __init__(self):
        self.events = []

    def before_pass(self, step, op):
        self.events.append(f"{step} on {op.symbol}")

    def after_failure(self, step, op):
        self.events.append(f"{step} failed")


@pytest.fixture(autouse=True)
def _named(monkeypatch):
    monkeypatch.setitem(base._PLUGIN_PASSES, "Visit", Visit)


def events(manager):
    manager.instrumentation.append(log := Log())
    manager.run(pyopt.parse(NESTED))
    return log.events


@pytest.mark.parametrize(
    ("text", "visited"),
    [
        ("", []),
        ("Visit, Visit", [None, None]),
        ("builtin.module(func.func(Visit),Visit)", ["f", "h", None]),
        ("builtin.module( builtin.module( func.func(Visit) ) )", ["g"]),
        ("builtin.module(any(Visit))", ["f", "inner", "h"]),
    ],
)
def test_nesting_chooses_the_ops(text, visited):
    assert events(PassManager.parse(text)) == [f"Visit on {name}" for name in visited]


def test_a_pipeline_is_watched_pass_by_pass():
    assert events(PassManager([Twice()])) == ["Visit on None", "Visit{how-many=2} on None"]


def test_options_are_typed_and_print_as_they_read():
    manager = PassManager.parse("Visit{flag how-many=-3 scale=0.5 mode=b sizes=1,2 text={a, b}}")
    for step in (manager.passes[0], PassManager.parse(repr(manager)).passes[0]):
        assert (step.flag, step.count, step.scale, step.mode, step.sizes, step.text) == (
            True,
            -3,
            0.5,
            "b",
            (1, 2),
            "a, b",
        )


@pytest.mark.parametrize(
    ("text", "words", "column"),
    [
        ("Visit,Visti", "did you mean 'Visit'?", 7),
        ("Visit{flga}", "did you mean 'flag'?", 1),
        ("Visit{how-many=x}", "takes int, not 'x'", 1),
        ("Visit{mode=c}", "takes a|b, not 'c'", 1),
        ("Visit Visit", "expected a comma", 7),
        (",Visit", "expected a pass", 1),
        ("any(Visit", "expected ')'", 10),
        ("Visit)", "found ')'", 6),
        ("Visit{flag", "found '{'", 6),
        ("any(" * 5000, "nest", 1025),
    ],
    ids=lambda value: str(value)[:20],
)
def test_faults_in_pipeline_text(text, words, column):
    with pytest.raises(pyopt.Error) as caught:
        PassManager.parse(text)
    assert words in caught.value.message
    assert caught.value.location.column == column


@pytest.mark.parametrize("given", [{"cuont": 2}, {"count": "2"}, {"mode": "c"}, {"sizes": [1.5]}, {"count": None}])
def test_wrong_options_in_python(given):
    with pytest.raises(TypeError, match=r"count|mode|sizes"):
        Visit(**given)


def test_invalid_output_is_blamed_on_the_pass():
    manager = PassManager([Spoil(), Visit()], instrumentation=[log := Log()])
    with pytest.raises(InvalidOutputError, match="the pass 'Spoil' made invalid IR"):
        manager.run(pyopt.parse(""))
    assert log.events == ["Spoil on None", "Spoil failed"]
    assert len(events(PassManager([Spoil(), Visit()], verify_each=False))) == 2


def test_statistics_count_each_run_once():
    manager = PassManager(
        [PassManager([Visit()], on="func.func"), Twice()], instrumentation=[statistics := Statistics()]
    )
    manager.run(pyopt.parse(NESTED))
    assert statistics.counts == {"Visit": {"visits": 4}}


def test_a_manager_refuses_another_op_than_its_own():
    with pytest.raises(pyopt.Error, match=r"pipeline for 'func\.func'"):
        PassManager([Visit()], on="func.func").run(pyopt.parse(""))


@pytest.mark.parametrize(
    ("slip", "words"),
    [
        (lambda: PassManager([Visit]), r"write Visit\(\), not Visit"),
        (lambda: PassManager("cse"), "PassManager.parse"),
        (lambda: PassManager([Visit()], on="func"), "such as 'func.func'"),
        (lambda: PassManager.parse("builtin.module(func(cse))"), "such as 'func.func'"),
        (lambda: PassManager([Visit()]).run("input.mlir"), "expected a module"),
        (lambda: pyopt.check("input.mlir", "cse"), "expected a module"),
    ],
)
def test_a_slip_is_named(slip, words):
    with pytest.raises((TypeError, pyopt.Error), match=words):
        slip()


def test_one_pass_may_stand_for_a_list_and_a_class_for_a_name():
    module = pyopt.parse("func.func @main() {\n%dead = arith.constant 1 : i32\nreturn\n}")
    pyopt.check(module, PassManager(PassManager(CSE(), on=func.Func)))
    assert "arith.constant" not in str(module)
