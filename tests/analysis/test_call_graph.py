import pyopt
from pyopt.analysis import CallGraph
from pyopt.dialects import func

PROGRAM = """
func.func @main() {
  call @even() : () -> ()
  %f = constant @taken : () -> ()
  call_indirect %f() : () -> ()
  return
}
func.func private @even() {
  call @odd() : () -> ()
  return
}
func.func private @odd() {
  call @even() : () -> ()
  call @leaf() : () -> ()
  call @leaf() : () -> ()
  return
}
func.func private @leaf() {
  call @external() : () -> ()
  return
}
func.func private @taken() { return }
func.func private @external()
"""


def analyse():
    module = pyopt.parse(PROGRAM)
    return CallGraph(module), {op.sym_name: op for op in module.walk(func.Func)}


def names(functions):
    return [function.sym_name for function in functions]


def test_callers_and_callees():
    graph, functions = analyse()
    assert names(graph.callers(functions["even"])) == ["main", "odd"]
    assert names(graph.callees(functions["odd"])) == ["even", "leaf"]
    assert len(graph.calls_to(functions["leaf"])) == 2


def test_components_come_bottom_up():
    graph, _ = analyse()
    assert [names(component) for component in graph.sccs()] == [["leaf"], ["odd", "even"], ["main"], ["taken"]]
    assert names(graph.cycle_heads()) == ["even"]


def test_an_indirect_call_may_reach_only_a_function_whose_address_is_taken():
    graph, functions = analyse()
    assert names(filter(graph.is_address_taken, functions.values())) == ["taken"]
    assert [call.name for call in graph.possible_calls_to(functions["taken"])] == ["func.call_indirect"]
    assert graph.possible_calls_to(functions["main"]) == ()
