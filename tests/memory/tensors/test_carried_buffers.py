"""Loops allocate nothing on each trip, whatever makes the tensors that they carry."""

import pytest

from tests.memory.costs import T, cost, new, numbers, product

A, B = numbers(4, 4), numbers(16).reshape(4, 4)
START, HALF, ROW = new("s", "add", "%a", "%b"), "tensor<2x4xi32>", "tensor<16xi32>"
LOWER_HALF = f"%half = tensor.extract_slice %p[2, 0] [2, 4] [1, 1] : {T} to {HALF}"
CALLEES = f"""
func.func private @step(%p: {T}, %b: {T}) -> {T} {{ {product("y", "%p", "%b")} return %y : {T} }}
func.func private @twice(%p: {T}, %b: {T}) -> {T} {{
  %t = call @step(%p, %b) : ({T}, {T}) -> {T}
  %y = call @step(%t, %b) : ({T}, {T}) -> {T}
  return %y : {T}
}}"""

STEPS = {
    "product": product("y", "%p", "%b"),
    "generate": f"""%y = tensor.generate {{ ^bb0(%j: index, %k: index):
      %x = tensor.extract %p[%k, %j] : {T} %z = arith.addi %x, %v : i32 tensor.yield %z : i32 }} : {T}""",
    "concat": f"""{LOWER_HALF} %top = tensor.extract_slice %p[0, 0] [2, 4] [1, 1] : {T} to {HALF}
      %y = tensor.concat dim(0) %half, %top : ({HALF}, {HALF}) -> {T}""",
    "pad": f"""{LOWER_HALF} %y = tensor.pad %half low[1, 0] high[1, 0] {{
      ^bb0(%j: index, %k: index): tensor.yield %v : i32 }} : {HALF} to {T}""",
    "elements": f"""%x = tensor.extract %p[%c0, %c1] : {T} %z = arith.addi %x, %v : i32
      %y = tensor.from_elements {", ".join(["%x", "%z"] * 8)} : {T}""",
    "reshape": f"""%flat = tensor.collapse_shape %p [[0, 1]] : {T} into {ROW}
      %row = tensor.generate {{ ^bb0(%j: index):
        %k = arith.xori %j, %c1 : index %x = tensor.extract %flat[%k] : {ROW} tensor.yield %x : i32 }} : {ROW}
      %y = tensor.expand_shape %row [[0, 1]] output_shape [4, 4] : {ROW} into {T}""",
    "call": f"%y = func.call @step(%p, %b) : ({T}, {T}) -> {T}",
}
"""Each computes `%y` from `%p`, in another buffer."""


def loop(form, result, argument, init, body, yielded):
    i = f"{result}_i"
    if form != "while":
        bounds = "%c0 to %n step %c1" if form == "scf" else "0 to %n"
        return f"""{result} = {form}.for {i} = {bounds} iter_args({argument} = {init}) -> {T} {{
          {body} {form}.yield {yielded} : {T} }}"""
    return f"""{result}, {i}_end = scf.while ({argument} = {init}, {i} = %c0) : ({T}, index) -> ({T}, index) {{
      {i}_again = arith.cmpi ult, {i}, %n : index
      scf.condition({i}_again) {argument}, {i} : {T}, index
    }} do {{ ^bb0({argument}: {T}, {i}: index):
      {body} {i}_next = arith.addi {i}, %c1 : index scf.yield {yielded}, {i}_next : {T}, index
    }}"""


def nest(forms, body, init="%s"):
    """`%r`, from loops of which the innermost computes `%y` from `%p`."""
    arguments = [*(f"%p{level}" for level in range(1, len(forms))), "%p"]
    yielded = "%y"
    for level in reversed(range(len(forms))):
        result = f"%r{level or ''}"
        body, yielded = loop(forms[level], result, arguments[level], [init, *arguments][level], body, yielded), result
    return body


def program(*lines, callees=CALLEES):
    return f"""func.func @main(%a: {T}, %b: {T}, %n: index, %v: i32) -> {T} {{
      %c0 = arith.constant 0 : index %c1 = arith.constant 1 : index
      {" ".join(lines)}
      return %r : {T}
    }} {callees}"""


def runs(text, trips=(0, 1, 2, 3)):
    """The longest run must owe its cost to the rotation of buffers."""
    return [
        cost(text, A, B, count, 3, saved_by="rotate-loop-buffers" if count == max(trips) else None) for count in trips
    ]


def allocations(text):
    return [run.allocations for run in runs(text)]


@pytest.mark.parametrize("forms", [["scf"], ["affine", "while"], ["while", "scf", "affine"]], ids="-".join)
@pytest.mark.parametrize("step", STEPS)
def test_two_buffers_serve_a_nest(step, forms):
    for run in runs(program(START, nest(forms, STEPS[step]))):
        assert (run.allocations, run.peak_bytes) == (2, 128)
        assert not run.copies or step in ("concat", "pad")


@pytest.mark.parametrize("forms", [["scf"], ["while", "affine"], ["affine", "scf", "while"]], ids="-".join)
@pytest.mark.parametrize("step", ["product", "generate", "call"])
def test_a_nest_starts_from_an_argument_with_no_copy(step, forms):
    found = runs(program(nest(forms, STEPS[step], init="%a")))
    assert [(run.allocations, run.copies) for run in found] == [(3, 1), (2, 0), (2, 0), (2, 0)]
    assert {run.peak_bytes for run in found} == {128}


def test_a_callee_takes_its_temporaries_from_the_loop_too():
    body = f"%y = func.call @twice(%p, %b) : ({T}, {T}) -> {T}"
    assert allocations(program(START, nest(["scf", "scf"], body))) == [3] * 4


def test_a_callee_may_hold_the_inner_loop():
    inner = program(nest(["scf"], STEPS["product"], init="%a"), callees="").replace("@main", "private @inner")
    body = f"%y = func.call @inner(%p, %b, %n, %v) : ({T}, {T}, index, i32) -> {T}"
    assert allocations(program(START, nest(["while"], body), callees=inner)) == [3] * 4


def test_an_inner_loop_may_start_afresh_on_each_trip():
    inner = loop("affine", "%inner", "%p", "%t", STEPS["generate"], "%y")
    body = product("t", "%q", "%b") + inner + new("z", "add", "%inner", "%q")
    assert allocations(program(START, loop("scf", "%r", "%q", "%s", body, "%z"))) == [3] * 4


@pytest.mark.parametrize("init", ["%s", "%a"])
@pytest.mark.parametrize("step", ["generate", "call"])
def test_dynamic_sizes_that_are_those_of_the_carried_tensor_need_two_buffers(step, init):
    def reversal(result, source):
        return f"""{result}_rows = tensor.dim {source}, %c0 : {T}
        {result} = tensor.generate {result}_rows {{ ^bb0(%j: index, %k: index):
          %x = tensor.extract {source}[%k, %j] : {T} tensor.yield %x : i32 }} : {T}"""

    callee = f"func.func private @step(%p: {T}, %b: {T}) -> {T} {{ %c0 = arith.constant 0 : index "
    callee += f"{reversal('%y', '%p')} return %y : {T} }}"
    body = reversal("%y", "%p") if step == "generate" else STEPS["call"]
    text = program(reversal("%s", "%a"), nest(["scf", "while"], body, init), callees=callee)
    assert allocations(text.replace(T, "tensor<?x4xi32>"))[1:] == [2] * 3


def swap(first="", second="", swapped="%q, %p", kept="%p, %q"):
    return f"""%w:2 = scf.if %is_odd -> ({T}, {T}) {{ {first} scf.yield {swapped} : {T}, {T} }}
    else {{ {second} scf.yield {kept} : {T}, {T} }}"""


@pytest.mark.parametrize(("inits", "copies"), [(("%s", "%t"), 0), (("%a", "%b"), 2)], ids=["own", "arguments"])
@pytest.mark.parametrize(
    ("body", "yielded", "buffers"),
    [
        (swap(), "%w#0, %w#1", 2),
        (swap(new("u", "add", "%p", "%q"), swapped="%q, %u"), "%w#0, %w#1", 3),
        (swap(product("u", "%p", "%q"), new("u", "add", "%p", "%q"), "%q, %u", "%u, %q"), "%w#0, %w#1", 3),
        (new("u", "add", "%p", "%q") + swap(swapped="%q, %u", kept="%u, %q"), "%w#0, %w#1", 3),
        (swap() + product("u", "%w#0", "%w#1"), "%u, %w#1", 3),
    ],
    ids=["plain", "one-branch-works", "both-work", "work-before", "work-after"],
)
def test_a_branch_swaps_two_tensors_with_no_copy_in_the_loop(body, yielded, buffers, inits, copies):
    text = f"""%o:2 = scf.for %i = %c0 to %n step %c1 iter_args(%p = {inits[0]}, %q = {inits[1]}) -> ({T}, {T}) {{
      %bit = arith.andi %i, %c1 : index
      %is_odd = arith.cmpi eq, %bit, %c1 : index
      {body}
      scf.yield {yielded} : {T}, {T}
    }}"""
    found = runs(program(START, new("t", "sub", "%a", "%b"), text, new("r", "sub", "%o#0", "%o#1")), range(5))
    assert {(run.allocations, run.copies) for run in found} == {(buffers, copies)}
