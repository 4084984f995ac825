"""What loops and branches cost, for any number of trips."""

import pytest

from tests.memory.costs import T, cost, new, numbers, product

A, B = numbers(4, 4), numbers(16).reshape(4, 4)
RECYCLE, ROTATE = "recycle-loop-buffers", "rotate-loop-buffers"
START = new("s", "add", "%a", "%b")
SUM, DIFFERENCE = new("u", "add", "%p", "%b"), new("u", "sub", "%b", "%p")
PRODUCT, KEPT = product("u", "%p", "%b"), None


def costs(*lines, saved_by, type=T):
    """The most allocations and copies of a run."""
    text = f"""func.func @main(%a: {T}, %b: {T}, %n: index, %v: i32) -> {type} {{
      %c0 = arith.constant 0 : index %c1 = arith.constant 1 : index
      {" ".join(lines)}
      return %r : {type}
    }}"""
    runs = [cost(text, A, B, trips, 3, saved_by=saved_by if trips > 1 else None) for trips in (0, 1, 4)]
    return max(run.allocations for run in runs), max(run.copies for run in runs)


def loop(body, yielded="%y", init="%s", type=T):
    return f"""%r = scf.for %i = %c0 to %n step %c1 iter_args(%p = {init}) -> {type} {{
      {body}
      scf.yield {yielded} : {type}
    }}"""


def branch(first, second, counter="%i"):
    """Each gives `%u`, or else keeps `%p`. The first is taken when the counter is 1."""
    then, otherwise = (f"{body or ''} scf.yield {'%u' if body else '%p'} : {T}" for body in (first, second))
    return f"""%is_one = arith.cmpi eq, {counter}, %c1 : index
    %y = scf.if %is_one -> {T} {{ {then} }} else {{ {otherwise} }}"""


@pytest.mark.parametrize(
    ("first", "second", "wanted"),
    [(SUM, DIFFERENCE, (1, 0)), (KEPT, SUM, (1, 0)), (SUM, PRODUCT, (2, 0)), (PRODUCT, KEPT, (2, 0))],
    ids=["in-place", "kept", "two-buffers", "kept-or-second"],
)
def test_the_branches_in_a_loop_need_no_copy(first, second, wanted):
    assert costs(START, loop(branch(first, second)), saved_by=RECYCLE if wanted == (1, 0) else ROTATE) == wanted


def test_a_loop_that_would_write_to_an_argument_in_a_branch_copies_it_once():
    assert costs(loop(branch(KEPT, SUM), init="%a"), saved_by=RECYCLE) == (1, 1)


def test_the_cases_of_a_switch_in_a_loop_end_in_one_buffer():
    cases = (f"{{ {body} scf.yield %u : {T} }}" for body in (SUM, DIFFERENCE, SUM))
    switch = "%y = scf.index_switch %i -> {} case 0 {} case 1 {} default {}".format(T, *cases)
    assert costs(START, loop(switch), saved_by=RECYCLE) == (1, 0)


def test_a_temporary_from_a_branch_is_allocated_before_the_loop():
    chained = product("t", "%b", "%p") + new("u", "add", "%t", "%b")
    assert costs(START, loop(branch(PRODUCT, chained) + new("z", "add", "%y", "%p"), "%z"), saved_by=ROTATE) == (2, 0)


def test_a_tensor_from_outside_is_copied_only_on_the_trips_that_choose_it():
    assert costs(START, loop(branch(SUM, KEPT).replace("scf.yield %u", "scf.yield %b")), saved_by=RECYCLE) == (1, 1)


def test_a_branch_in_a_loop_updates_the_temporary_that_the_other_keeps():
    choice = branch(SUM, KEPT).replace("%p", "%t")
    assert costs(START, loop(product("t", "%b", "%p") + choice + product("z", "%y", "%b"), "%z"), saved_by=RECYCLE) == (
        2,
        0,
    )


def test_an_input_that_dies_in_each_branch_takes_its_result_and_then_the_next():
    assert costs(
        new("p", "add", "%a", "%a"),
        branch(SUM, DIFFERENCE, "%n"),
        new("r", "mul", "%y", "%b"),
        saved_by="reuse-dead-inputs",
    ) == (1, 0)


def test_the_result_of_a_branch_that_may_be_an_argument_is_not_overwritten():
    choice = branch(SUM, KEPT, "%n").replace("%p", "%a")
    assert costs(choice, new("r", "mul", "%y", "%b"), saved_by=None) == (2, 0)


def test_a_loop_fills_a_uniform_tensor_that_it_carries():
    body = f"%e = tensor.extract %p[%i, %i] : {T} %y = tensor.splat %e : {T}"
    assert costs(START, loop(body), saved_by=RECYCLE) == (1, 0)


@pytest.mark.parametrize(("body", "wanted"), [(SUM, (1, 0)), (PRODUCT, (2, 0))], ids=["in-place", "two-buffers"])
@pytest.mark.parametrize("works_first", [False, True])
def test_a_while_loop_may_work_in_either_region_and_count_in_its_test(body, wanted, works_first):
    before, after = ((body, "%u"), ("", "%p"))[:: 1 if works_first else -1]
    text = f"""%r, %trips = scf.while (%p = %s, %i = %c0) : ({T}, index) -> ({T}, index) {{
      {before[0]}
      %again = arith.cmpi ult, %i, %n : index
      %next = arith.addi %i, %c1 : index
      scf.condition(%again) {before[1]}, %next : {T}, index
    }} do {{ ^bb0(%p: {T}, %i: index):
      {after[0]}
      scf.yield {after[1]}, %i : {T}, index
    }}"""
    assert costs(START, text, saved_by=RECYCLE if body is SUM else ROTATE) == wanted


@pytest.mark.parametrize(("rows", "allocations"), [("%n", 2), ("%old", 2), ("%fewer", 5)])
def test_two_buffers_of_dynamic_shape_alternate_only_if_the_sizes_stay(rows, allocations):
    type = "tensor<?x4xi32>"

    def filled(name, size):
        return f"""%{name}_empty = tensor.empty({size}) : {type}
        %{name} = linalg.fill ins(%v : i32) outs(%{name}_empty : {type}) -> {type}"""

    body = f"""%old = tensor.dim %p, %c0 : {type}
    %fewer = arith.subi %n, %i : index
    {filled("z", rows)}
    %y = linalg.generic {{
      indexing_maps = [affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>],
      iterator_types = ["parallel", "parallel", "reduction"]
    }} ins(%p : {type}) outs(%z : {type}) {{
      ^bb0(%x: i32, %sum: i32): %more = arith.addi %x, %sum : i32 linalg.yield %more : i32
    }} -> {type}"""
    assert costs(
        filled("s", "%n"), loop(body, type=type), type=type, saved_by=ROTATE if allocations == 2 else None
    ) == (allocations, 0)


@pytest.mark.parametrize(("row", "wanted"), [("%i", (1, 0)), ("%c0", (2, 1))])
def test_a_loop_reads_an_element_of_its_init_in_place_if_no_earlier_trip_wrote_it(row, wanted):
    body = f"""%e = tensor.extract %s[{row}, %c0] : {T}
    %twice = arith.addi %e, %e : i32
    %y = tensor.insert %twice into %p[%i, %c0] : {T}"""
    assert costs(START, loop(body), saved_by=RECYCLE if row == "%i" else None) == wanted


def test_a_row_is_computed_in_place_though_its_offset_comes_later():
    row = "tensor<4xi32>"
    body = f"""%old = tensor.extract_slice %b[%i, 0] [1, 4] [1, 1] : {T} to {row}
    %t_empty = tensor.empty() : {row}
    %t = linalg.add ins(%old, %old : {row}, {row}) outs(%t_empty : {row}) -> {row}
    %first = tensor.extract %t[%c0] : {row}
    %fill = linalg.fill ins(%first : i32) outs(%t_empty : {row}) -> {row}
    %k = arith.xori %i, %c1 : index
    %y = tensor.insert_slice %fill into %p[%k, 0] [1, 4] [1, 1] : {row} into {T}"""
    assert costs(START, loop(body), saved_by="schedule-for-memory") == (2, 0)


def test_pieces_are_computed_in_a_destination_that_comes_later():
    whole = "tensor<8x4xi32>"
    text = f"""{new("t", "mul", "%a", "%b")}
    %u = tensor.insert %v into %t[%c0, %c1] : {T}
    %empty = tensor.empty() : {whole}
    %half = tensor.insert_slice %s into %empty[0, 0] [4, 4] [1, 1] : {T} into {whole}
    %r = tensor.insert_slice %u into %half[4, 0] [4, 4] [1, 1] : {T} into {whole}"""
    assert costs(START, text, type=whole, saved_by="schedule-for-memory") == (1, 0)


@pytest.mark.parametrize(("returned", "allocations"), [("%u", 1), ("%p", 1), ("%constant", 2)])
def test_the_result_of_a_call_is_overwritten_only_if_the_callee_made_it(returned, allocations):
    text = f"""func.func @main(%a: {T}, %b: {T}) -> {T} {{
      %t = call @callee(%a, %b) : ({T}, {T}) -> {T}
      {new("r", "mul", "%t", "%b")}
      return %r : {T}
    }}
    func.func private @callee(%p: {T}, %b: {T}) -> {T} {{
      {PRODUCT} %constant = arith.constant dense<2> : {T}
      return {returned} : {T}
    }}"""
    assert cost(text, A, B, saved_by="reuse-dead-inputs" if returned == "%u" else None).allocations == allocations
