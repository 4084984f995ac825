"""What each rewrite on tensors saves, and where it must hold back."""

import pytest

import pyopt
from pyopt.bufferize import explain_copies
from pyopt.interpreter import execute
from tests.memory.costs import T, agreeing, cost, new, numbers, product, transposed
from tests.support import count, transformed

A, B = numbers(4, 4), numbers(16).reshape(4, 4)
BYTES = 64


def function(*lines, results="%r", types=T, arguments=f"%a: {T}, %b: {T}"):
    body = "\n".join(lines)
    return f"func.func @main({arguments}) -> ({types}) {{\n{body}\nreturn {results} : {types}\n}}"


def generic(name, source, maps, loops, type, body="linalg.yield %x : i32"):
    """`source` is a value with its type."""
    listed = ", ".join(f"affine_map<{map}>" for map in maps)
    iterators = ", ".join(f'"{loop}"' for loop in loops)
    return f"""%{name}_zero = arith.constant dense<0> : {type}
    %{name} = linalg.generic {{indexing_maps = [{listed}], iterator_types = [{iterators}]}}
      ins({source}) outs(%{name}_zero : {type}) {{ ^bb0(%x: i32, %sum: i32): {body} }} -> {type}"""


def row_sums(name, source):
    body = "%next = arith.addi %x, %sum : i32 linalg.yield %next : i32"
    maps = ["(i, j) -> (i, j)", "(i, j) -> (i)"]
    return generic(name, f"{source} : {T}", maps, ["parallel", "reduction"], "tensor<4xi32>", body)


def test_a_transposed_weight_is_read_in_place_by_a_matmul_that_keeps_its_name():
    text = function(transposed("t", "%b"), product("r", "%a", "%t"))
    module = agreeing(text, "fold-rearrangements", A, B)
    assert (count(module, "linalg.transpose"), count(module, "linalg.matmul")) == (0, 1)
    assert cost(text, A, B, saved_by="fold-rearrangements").peak_bytes == BYTES


def test_a_transpose_folds_through_a_reshape_and_a_broadcast():
    one, three = "tensor<1x4x4xi32>", "tensor<3x4x4xi32>"
    text = function(
        transposed("t", "%b"),
        f"%one = tensor.expand_shape %t [[0, 1], [2]] output_shape [1, 4, 4] : {T} into {one}",
        generic("all", f"%one : {one}", ["(b, i, j) -> (0, i, j)", "(b, i, j) -> (b, i, j)"], ["parallel"] * 3, three),
        f"%r = linalg.batch_matmul ins(%a, %all : {three}, {three}) outs(%all_zero : {three}) -> {three}",
        arguments=f"%a: {three}, %b: {T}",
        types=three,
    )
    assert cost(text, numbers(3, 4, 4), B, saved_by="fold-rearrangements")[:2] == (1, 0)


def test_a_transpose_stays_if_its_source_is_written_before_it_is_read():
    update = f"%u = linalg.add ins(%a, %b : {T}, {T}) outs(%a : {T}) -> {T}"
    text = function(transposed("t", "%a"), update, product("r", "%u", "%t"))
    assert count(agreeing(text, "fold-rearrangements", A, B), "linalg.transpose") == 1


def test_a_broadcast_stays_if_it_alone_gives_a_loop_its_size():
    spread = generic("wide", "%a : tensor<4xi32>", ["(i, j) -> (i)", "(i, j) -> (i, j)"], ["parallel"] * 2, T)
    text = function(spread, row_sums("r", "%wide"), arguments="%a: tensor<4xi32>", types="tensor<4xi32>")
    assert count(agreeing(text, "fold-rearrangements", numbers(4)), "linalg.generic") == 2


def test_no_read_moves_past_a_write_to_a_buffer():
    text = function(
        f"%t = bufferization.to_tensor %a restrict : memref<4x4xi32> to {T}",
        transposed("u", "%t"),
        "%c = arith.constant 99 : i32",
        "linalg.fill ins(%c : i32) outs(%a : memref<4x4xi32>)",
        new("r", "add", "%u", "%b"),
        arguments=f"%a: memref<4x4xi32>, %b: {T}",
    )
    cost(text, A, B, writes=[0], saved_by=None)


def test_a_chain_fuses_into_the_reduction_that_ends_it():
    text = function(
        new("p", "sub", "%a", "%b"), new("q", "mul", "%p", "%p"), row_sums("r", "%q"), types="tensor<4xi32>"
    )
    assert cost(text, A, B, saved_by="fuse-for-memory").peak_bytes == 16


def test_nothing_fuses_into_a_contraction_or_under_a_broadcast():
    cube = "tensor<4x4x4xi32>"
    spread = generic("r", f"%p : {T}", ["(i, j, k) -> (i, j)", "(i, j, k) -> (i, j, k)"], ["parallel"] * 3, cube)
    for consumer, type in [(product("r", "%p", "%b"), T), (spread, cube)]:
        text = function(new("p", "mul", "%a", "%b"), consumer, types=type)
        assert count(agreeing(text, "fuse-for-memory", A, B), "linalg.mul") == 1


def test_a_long_sum_does_not_keep_every_term_alive():
    steps = [f"{product(f'p{k}', '%a', '%b')}\n{new(f's{k + 1}', 'add', f'%s{k}', f'%p{k}')}" for k in range(8)]
    assert cost(function(product("s0", "%b", "%a"), *steps, results="%s8"), A, B, saved_by=None).peak_bytes == 2 * BYTES


@pytest.mark.parametrize(("kept", "outputs"), [(0, 1), (1, 2)])
def test_an_unused_result_goes_unless_another_depends_on_it(kept, outputs):
    row = "tensor<4xi32>"
    text = function(
        f"""%zero = arith.constant dense<0> : {row}
        %r:2 = linalg.reduce ins(%a, %b : {T}, {T}) outs(%zero, %zero : {row}, {row}) dimensions = [1]
          (%x: i32, %y: i32, %most: i32, %tag: i32) {{
            %more = arith.cmpi sgt, %x, %most : i32
            %0 = arith.maxsi %x, %most : i32
            %1 = arith.select %more, %y, %tag : i32
            linalg.yield %0, %1 : i32, i32
        }}""",
        results=f"%r#{kept}",
        types=row,
    )
    assert cost(text, A, B, saved_by="fuse-for-memory" if outputs == 1 else None).allocations == outputs


def test_a_shared_fill_is_made_again_and_not_copied():
    text = function(
        f"%c = arith.constant 3 : i32 %e = tensor.empty() : {T}",
        f"%f = linalg.fill ins(%c : i32) outs(%e : {T}) -> {T}",
        f"%p = linalg.matmul ins(%a, %b : {T}, {T}) outs(%f : {T}) -> {T}",
        f"%q = linalg.matmul ins(%p, %b : {T}, {T}) outs(%f : {T}) -> {T}",
        f"%r = linalg.matmul ins(%q, %b : {T}, {T}) outs(%f : {T}) -> {T}",
    )
    assert cost(text, A, B, saved_by="rematerialize-destinations") == (3, 0, 0, 2 * BYTES)


def test_an_input_that_dies_takes_the_result():
    assert (
        cost(
            function(product("p", "%a", "%b"), new("r", "add", "%b", "%p")), A, B, saved_by="reuse-dead-inputs"
        ).allocations
        == 1
    )


def test_an_input_that_is_read_out_of_step_does_not():
    text = function(product("p", "%a", "%b"), transposed("t", "%p"), new("r", "add", "%t", "%p"))
    assert cost(text, A, B, saved_by=None)[:2] == (2, 0)


@pytest.mark.parametrize(("mark", "allocations", "writes"), [("", 2, []), ("{bufferization.writable = true}", 1, [0])])
def test_an_argument_is_reused_only_if_it_is_marked_writable(mark, allocations, writes):
    text = function(new("p", "mul", "%a", "%b"), product("r", "%p", "%b"), arguments=f"%a: {T} {mark}, %b: {T}")
    assert cost(text, A, B, writes=writes, saved_by="reuse-dead-inputs" if mark else None).allocations == allocations


def test_a_result_is_not_computed_in_an_argument_from_which_it_would_be_copied():
    text = function(new("r", "mul", "%a", "%b"), arguments=f"%a: {T} {{bufferization.writable = true}}, %b: {T}")
    assert cost(text, A, B, saved_by=None)[:2] == (1, 0)


def test_pieces_are_computed_within_a_concat_though_one_reads_another():
    wide = "tensor<4x12xi32>"
    text = function(
        product("p", "%a", "%b"),
        new("q", "add", "%p", "%a"),
        product("s", "%q", "%q"),
        f"%r = tensor.concat dim(1) %s, %b, %q : ({T}, {T}, {T}) -> {wide}",
        types=wide,
    )
    assert cost(text, A, B, saved_by="assemble-in-place") == (1, 1, BYTES, 3 * BYTES)


def test_a_chain_is_computed_within_its_padding():
    padded = "tensor<5x7xi32>"
    text = function(
        product("p", "%a", "%b"),
        new("q", "add", "%p", "%a"),
        "%c = arith.constant 7 : i32",
        f"%r = tensor.pad %q low[1, 2] high[0, 1] {{ ^bb0(%i: index, %j: index): tensor.yield %c : i32 }} : {T} to {padded}",
        types=padded,
    )
    assert cost(text, A, B, saved_by="assemble-in-place")[:2] == (1, 0)


@pytest.mark.parametrize(("rows", "step", "copies"), [(6, 1, 0), (16, 4, 1)])
def test_a_piece_with_other_readers_is_computed_in_place_unless_they_would_keep_much_more_alive(rows, step, copies):
    tall = f"tensor<{rows}x4xi32>"
    text = function(
        product("p", "%a", "%b"),
        product("q", "%b", "%a"),
        new("piece", "mul", "%p", "%q"),
        f"%zeros = arith.constant dense<0> : {tall}",
        f"%u = tensor.insert_slice %piece into %zeros[1, 0] [4, 4] [{step}, 1] : {T} into {tall}",
        product("r", "%piece", "%piece"),
        results="%u, %r",
        types=f"{tall}, {T}",
    )
    assert cost(text, A, B, saved_by=None if copies else "assemble-in-place").copies == copies


@pytest.mark.parametrize(("source", "costs"), [("%b", (0, 0)), ("%old", (1, 1))])
def test_a_slice_is_computed_in_place_unless_it_reads_the_destination(source, costs):
    tall = "tensor<5x4xi32>"
    text = function(
        f"%old = tensor.extract_slice %a[0, 0] [4, 4] [1, 1] : {tall} to {T}",
        new("p", "mul", source, source),
        f"%u = tensor.insert_slice %p into %a[1, 0] [4, 4] [1, 1] : {T} into {tall}",
        f"%i = arith.constant 3 : index %x = tensor.extract %u[%i, %j] : {tall}",
        arguments=f"%a: {tall}, %b: {T}, %j: index",
        results="%x",
        types="i32",
    )
    assert (
        cost(text, numbers(5, 4), B, 1, writes=[0], saved_by=None if any(costs) else "assemble-in-place")[:2] == costs
    )


def test_a_slice_of_the_full_dynamic_size_is_no_copy():
    row = "tensor<?xi32>"
    text = function(
        f"%c0 = arith.constant 0 : index %n = tensor.dim %a, %c0 : {row} %e = tensor.empty(%n) : {row}",
        f"%p = linalg.mul ins(%a, %a : {row}, {row}) outs(%e : {row}) -> {row}",
        f"%q = linalg.add ins(%p, %a : {row}, {row}) outs(%p : {row}) -> {row}",
        f"%r = tensor.insert_slice %q into %p[0] [%n] [1] : {row} into {row}",
        arguments=f"%a: {row}",
        types=row,
    )
    assert cost(text, numbers(5), saved_by="assemble-in-place")[:2] == (1, 0)


def test_a_read_moves_ahead_of_the_write():
    text = function(
        product("p", "%a", "%b"),
        f"%u = linalg.matmul ins(%a, %a : {T}, {T}) outs(%p : {T}) -> {T}",
        row_sums("s", "%p"),
        results="%u, %s",
        types=f"{T}, tensor<4xi32>",
    )
    assert cost(text, A, B, saved_by="schedule-for-memory")[:2] == (2, 0)


def test_each_large_tensor_is_reduced_before_the_next_is_made():
    row = "tensor<4xi32>"
    text = function(
        product("first", "%a", "%b"),
        *(product(f"p{k}", "%first", "%b") for k in range(4)),
        *(row_sums(f"s{k}", f"%p{k}") for k in range(4)),
        results="%s0, %s1, %s2, %s3",
        types=", ".join([row] * 4),
    )
    assert cost(text, A, B, saved_by="schedule-for-memory").peak_bytes <= 2 * BYTES + 4 * 16


def test_a_private_callee_hands_back_its_argument():
    callee = f"""func.func private @add(%t: {T}, %x: {T}) -> {T} {{
      %r = linalg.add ins(%t, %x : {T}, {T}) outs(%t : {T}) -> {T}
      return %r : {T}
    }}"""
    text = function(product("p", "%a", "%b"), f"%r = call @add(%p, %a) : ({T}, {T}) -> {T}")
    assert cost(callee + text, A, B, saved_by="drop-equivalent-buffer-results")[:2] == (1, 0)


COUNTED = """%r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%p = %a, %q = %b) -> ({T}, {T}) {{
  {body}
  scf.yield {yielded} : {T}, {T}
}}"""
TESTED = """%r:3 = scf.while (%x = %a, %y = %b, %j = %c0) : ({T}, {T}, index) -> ({T}, {T}, index) {{
  %again = arith.cmpi ult, %j, %n : index
  scf.condition(%again) %x, %y, %j : {T}, {T}, index
}} do {{ ^bb0(%p: {T}, %q: {T}, %i: index):
  {body}
  %next = arith.addi %i, %c1 : index
  scf.yield {yielded}, %next : {T}, {T}, index
}}"""


@pytest.mark.parametrize("loop", [COUNTED, TESTED], ids=["for", "while"])
@pytest.mark.parametrize(
    ("body", "yielded", "step"),
    [
        (new("u", "add", "%p", "%q") + new("v", "sub", "%q", "%u"), "%u, %v", "recycle-loop-buffers"),
        (product("u", "%p", "%q") + product("v", "%q", "%p"), "%u, %v", "rotate-loop-buffers"),
        (new("u", "add", "%p", "%q"), "%q, %u", "recycle-loop-buffers"),
        (
            product("t", "%p", "%q") + new("u", "add", "%t", "%q") + product("v", "%u", "%u"),
            "%u, %v",
            "recycle-loop-buffers",
        ),
    ],
    ids=["in-place", "two-buffers", "rotation", "temporary"],
)
def test_a_loop_costs_the_same_for_any_number_of_trips_and_spares_the_arguments(loop, body, yielded, step):
    text = function(
        "%c0 = arith.constant 0 : index %c1 = arith.constant 1 : index",
        loop.format(T=T, body=body, yielded=yielded),
        arguments=f"%a: {T}, %b: {T}, %n: index",
        results="%r#0, %r#1",
        types=f"{T}, {T}",
    )
    never, *runs = (cost(text, A, B, trips, saved_by=step if trips > 1 else None) for trips in (0, 1, 4, 5))
    assert len(set(runs)) == 1
    assert never.peak_bytes <= runs[0].peak_bytes
    with explain_copies() as found:
        transformed(text, "bufferize-pipeline")
    assert {each.reason.cause for each in found if each.copies} in ({"loop-yield"}, {"function-boundary"})


def test_a_concat_is_computed_within_the_padding_around_it():
    wide, padded = "tensor<4x8xi32>", "tensor<6x9xi32>"
    text = function(
        product("p", "%a", "%b"),
        product("q", "%b", "%a"),
        f"%both = tensor.concat dim(1) %p, %q : ({T}, {T}) -> {wide}",
        "%c = arith.constant 7 : i32",
        "%r = tensor.pad %both low[1, 1] high[1, 0] { ^bb0(%i: index, %j: index): tensor.yield %c : i32 }",
        f": {wide} to {padded}",
        types=padded,
    )
    assert cost(text, A, B, saved_by="assemble-in-place")[:2] == (1, 0)


def test_stacked_results_are_computed_in_the_stack():
    one, stack = "tensor<4x1x4xi32>", "tensor<4x2x4xi32>"
    text = function(
        product("p", "%a", "%b"),
        product("q", "%p", "%a"),
        *(f"%{x}1 = tensor.expand_shape %{x} [[0], [1, 2]] output_shape [4, 1, 4] : {T} into {one}" for x in "pq"),
        f"%r = tensor.concat dim(1) %p1, %q1 : ({one}, {one}) -> {stack}",
        types=stack,
    )
    assert cost(text, A, B, saved_by="assemble-in-place")[:2] == (1, 0)


@pytest.mark.parametrize(("permutation", "folds"), [([2, 0, 1], True), ([2, 1, 0], False)])
def test_a_transpose_folds_through_a_collapse_of_dimensions_that_it_keeps_together(permutation, folds):
    given, turned = "tensor<2x2x4xi32>", "tensor<4x2x2xi32>"
    text = function(
        f"%e = tensor.empty() : {turned}",
        f"%t = linalg.transpose ins(%b : {given}) outs(%e : {turned}) permutation = {permutation}",
        f"%flat = tensor.collapse_shape %t [[0], [1, 2]] : {turned} into {T}",
        product("r", "%a", "%flat"),
        arguments=f"%a: {T}, %b: {given}",
    )
    assert cost(text, A, numbers(2, 2, 4), saved_by="fold-rearrangements" if folds else None).allocations == (
        1 if folds else 2
    )


def test_a_transpose_folds_through_an_expansion():
    split = "tensor<2x2x4xi32>"
    text = function(
        transposed("t", "%b"),
        f"%split = tensor.expand_shape %t [[0, 1], [2]] output_shape [2, 2, 4] : {T} into {split}",
        new("r", "add", "%a", "%split", type=split),
        arguments=f"%a: {split}, %b: {T}",
        types=split,
    )
    assert count(agreeing(text, "fold-rearrangements", numbers(2, 2, 4), B), "linalg.transpose") == 0


def test_a_widened_tensor_with_several_readers_never_exists():
    maps, loops = ["(i, j) -> (i, j)"] * 2, ["parallel"] * 2
    widening = generic(
        "w", "%a : tensor<4x4xi8>", maps, loops, T, "%y = arith.extsi %x : i8 to i32 linalg.yield %y : i32"
    )
    text = function(
        widening.replace("%x: i32", "%x: i8"),
        row_sums("s", "%w"),
        new("p", "mul", "%w", "%w"),
        row_sums("r", "%p"),
        arguments="%a: tensor<4x4xi8>",
        results="%r, %s",
        types="tensor<4xi32>, tensor<4xi32>",
    )
    assert cost(text, A.astype("i1"), saved_by="fuse-for-memory").peak_bytes == 32


@pytest.mark.parametrize(("rows", "costs"), [(1, (1, 0)), (2, (2, 1))])
def test_a_loop_reads_its_init_in_place_where_no_earlier_trip_wrote(rows, costs):
    part, box = f"tensor<{rows}x4xi32>", f"[%i, 0] [{rows}, 4] [1, 1]"
    text = function(
        "%c0 = arith.constant 0 : index %c1 = arith.constant 1 : index %c3 = arith.constant 3 : index",
        product("p", "%a", "%b"),
        f"""%r = scf.for %i = %c0 to %c3 step %c1 iter_args(%t = %p) -> {T} {{
          %old = tensor.extract_slice %p{box} : {T} to {part}
          %place = tensor.extract_slice %t{box} : {T} to {part}
          %new = linalg.mul ins(%old, %old : {part}, {part}) outs(%place : {part}) -> {part}
          %u = tensor.insert_slice %new into %t{box} : {part} into {T}
          scf.yield %u : {T}
        }}""",
    )
    assert cost(text, A, B, saved_by="recycle-loop-buffers" if rows == 1 else None)[:2] == costs


def test_no_write_to_a_slice_moves_ahead_of_the_assertion_that_guards_it():
    tall = "tensor<5x4xi32>"
    text = function(
        new("p", "mul", "%b", "%b"),
        '%c1 = arith.constant 1 : index %fits = arith.cmpi ule, %i, %c1 : index cf.assert %fits, "too low"',
        f"%r = tensor.insert_slice %p into %a[%i, 0] [4, 4] [1, 1] : {T} into {tall}",
        arguments=f"%a: {tall}, %b: {T}, %i: index",
        types=tall,
    )
    with pytest.raises(pyopt.Error, match="too low"):
        execute(transformed(text, "bufferize-pipeline"), [numbers(5, 4), B, 3])


def test_an_input_of_which_only_the_first_element_is_read_may_be_longer_than_the_result():
    row, maps = "tensor<?xi32>", "affine_map<(i) -> (0)>, affine_map<(i) -> (i)>, affine_map<(i) -> (i)>"
    text = function(
        f"%long = tensor.splat %v[%n] : {row} %e = tensor.empty(%one) : {row}",
        f"""%r = linalg.generic {{indexing_maps = [{maps}], iterator_types = ["parallel"]}}
          ins(%long, %a : {row}, tensor<1xi32>) outs(%e : {row}) {{
          ^bb0(%x: i32, %y: i32, %z: i32): %s = arith.addi %x, %y : i32 linalg.yield %s : i32 }} -> {row}""",
        arguments="%a: tensor<1xi32>, %v: i32, %n: index, %one: index",
        types=row,
    )
    agreeing(text, "reuse-dead-inputs", numbers(1), 5, 3, 1)


def test_concats_that_repeat_their_pieces_are_all_built_in_the_last():
    lines = [product("p0", "%a", "%b"), product("p1", "%b", "%a")]
    for n in (2, 3, 4):
        tall, pieces = f"tensor<{4 * n}x4xi32>", ", ".join(f"%p{k}" for k in range(n))
        maps, body = (
            ["(i, j, k) -> (k, j)", "(i, j, k) -> (i, j)"],
            "%y = arith.addi %x, %sum : i32 linalg.yield %y : i32",
        )
        lines += [
            f"%c{n} = tensor.concat dim(0) {pieces} : ({', '.join([T] * n)}) -> {tall}",
            generic(f"p{n}", f"%c{n} : {tall}", maps, ["parallel", "parallel", "reduction"], T, body),
        ]
    assert cost(function(*lines, results="%p4"), A, B, saved_by="nest-concats").copies == 0


def test_a_concat_that_is_written_to_is_not_kept_for_a_later_one():
    two = "tensor<8x4xi32>"
    text = function(
        product("p", "%a", "%b"),
        f"%c = tensor.concat dim(0) %p, %a : ({T}, {T}) -> {two}",
        f"%u = linalg.add ins(%c, %c : {two}, {two}) outs(%c : {two}) -> {two}",
        f"%r = tensor.concat dim(0) %p, %a, %b : ({T}, {T}, {T}) -> tensor<12x4xi32>",
        results="%u, %r",
        types=f"{two}, tensor<12x4xi32>",
    )
    assert str(transformed(text, "nest-concats")) == str(pyopt.parse(text))


@pytest.mark.parametrize("batch", [0, 3])
@pytest.mark.parametrize(("size", "copies"), [("%n", 0), ("%m", 1)])
def test_pieces_with_the_same_dynamic_batch_are_computed_in_place(batch, size, copies):
    piece, wide, padded = "tensor<?x4xi32>", "tensor<?x8xi32>", "tensor<?x11xi32>"
    text = function(
        f"%e = tensor.empty(%n) : {piece} %f = tensor.empty({size}) : {piece} %c = arith.constant 7 : i32",
        f"%p = linalg.mul ins(%a, %a : {piece}, {piece}) outs(%e : {piece}) -> {piece}",
        f"%q = linalg.add ins(%a, %a : {piece}, {piece}) outs(%f : {piece}) -> {piece}",
        f"%both = tensor.concat dim(1) %p, %q : ({piece}, {piece}) -> {wide}",
        "%r = tensor.pad %both low[0, 1] high[0, 2] { ^bb0(%i: index, %j: index): tensor.yield %c : i32 }",
        f": {wide} to {padded}",
        arguments=f"%a: {piece}, %n: index, %m: index",
        types=padded,
    )
    assert cost(text, numbers(batch, 4), batch, batch, saved_by="assemble-in-place").copies == copies


@pytest.mark.parametrize(("row", "costs"), [(1, (0, 0)), (0, (1, 1))])
def test_a_slice_that_is_updated_from_itself_alone_is_updated_in_place(row, costs):
    tall = "tensor<5x4xi32>"
    text = function(
        f"%old = tensor.extract_slice %a[1, 0] [4, 4] [1, 1] : {tall} to {T}",
        f"%other = tensor.extract_slice %a[0, 0] [4, 4] [1, 1] : {tall} to {T}",
        new("p", "add", "%old", "%b" if row else "%other"),
        f"%u = tensor.insert_slice %p into %a[1, 0] [4, 4] [1, 1] : {T} into {tall}",
        f"%x = tensor.extract %u[%j, %j] : {tall}",
        arguments=f"%a: {tall}, %b: {T}, %j: index",
        results="%x",
        types="i32",
    )
    assert cost(text, numbers(5, 4), B, 1, writes=[0], saved_by="assemble-in-place" if row else None)[:2] == costs


@pytest.mark.parametrize("rows", [0, 3])
def test_a_dynamic_dimension_is_padded_in_place(rows):
    piece, padded = "tensor<?x4xi32>", "tensor<?x5xi32>"
    border = "{ ^bb0(%i: index, %j: index): tensor.yield %c : i32 }"
    text = function(
        f"%e = tensor.empty(%n) : {piece} %c = arith.constant 7 : i32",
        f"%p = linalg.mul ins(%a, %a : {piece}, {piece}) outs(%e : {piece}) -> {piece}",
        f"%q = tensor.pad %p low[2, 1] high[1, 0] {border} : {piece} to {padded}",
        f"%r = tensor.pad %q low[0, 0] high[2, 0] {border} : {padded} to {padded}",
        arguments=f"%a: {piece}, %n: index",
        types=padded,
    )
    assert cost(text, numbers(rows, 4), rows, saved_by="assemble-in-place")[:2] == (1, 0)


@pytest.mark.parametrize(
    ("first", "second", "copies"),
    [((2, 3, 4), (2, 1, 4), 0), ((2, 1, 3), (2, 1, 5), 0), ((2, 3, 4), (2, 3, 2), 2), ((2, 1, 4), (2, 4, 1), 2)],
)
def test_pieces_that_are_collapsed_alike_are_computed_in_place(first, second, copies):
    lines, arguments, flat = [], [], []
    for name, (rows, heads, size) in {"a": first, "b": second}.items():
        type = f"tensor<{rows}x{heads}x{size}xi32>"
        arguments.append(f"%{name}: {type}")
        flat.append(f"tensor<{rows}x{heads * size}xi32>")
        lines.append(new(f"{name}2", "mul", f"%{name}", f"%{name}", type=type))
        lines.append(f"%{name}3 = tensor.collapse_shape %{name}2 [[0], [1, 2]] : {type} into {flat[-1]}")
    wide = f"tensor<2x{first[1] * first[2] + second[1] * second[2]}xi32>"
    concat = f"%r = tensor.concat dim(1) %a3, %b3 : ({', '.join(flat)}) -> {wide}"
    text = function(*lines, concat, arguments=", ".join(arguments), types=wide)
    assert (
        cost(text, numbers(*first), numbers(*second), saved_by=None if copies else "assemble-in-place").copies == copies
    )
