import pytest

from pyopt import ir
from pyopt.dialects import bufferization
from tests.support import assert_prints_as_upstream, assert_rejected, parse

T, M = "tensor<?xf32>", "memref<?xf32>"
MATERIALIZE = "bufferization.materialize_in_destination"


def function(body):
    return f"func.func @f(%i: index, %c: i1, %t: {T}, %m: {M}) {{\n{body}\nreturn\n}}"


def test_every_op_prints_as_upstream():
    body = f"""
      %0 = bufferization.alloc_tensor(%i) {{memory_space = 1 : i32}} : {T}
      %1 = bufferization.alloc_tensor() copy(%t) size_hint=%i : {T}
      bufferization.dealloc_tensor %1 : {T}
      %2 = {MATERIALIZE} %t in %0 : ({T}, {T}) -> {T}
      {MATERIALIZE} %t in restrict writable %m : ({T}, {M}) -> ()
      %3 = bufferization.to_tensor %m restrict writable : {M} to {T}
      %4 = bufferization.to_buffer %t read_only : {T} to memref<?xf32, strided<[?], offset: ?>, 1>
      %5 = bufferization.clone %m : {M} to {M}
      %6:2 = bufferization.dealloc (%5, %m : {M}, {M}) if (%c, %c) retain (%m, %m : {M}, {M})
      %7 = bufferization.dealloc retain (%m : {M})
      bufferization.dealloc (%m : {M}) if (%7) {{tag}}
      bufferization.dealloc
    """
    assert_prints_as_upstream(function(body))


@pytest.mark.parametrize(
    ("op", "words"),
    [
        (f"bufferization.alloc_tensor() : {T}", "needs 1 dynamic size"),
        (f"bufferization.alloc_tensor(%i) copy(%t) : {T}", "cannot be given any"),
        ("bufferization.alloc_tensor() copy(%t) : tensor<2xf32>", "to be tensor<2xf32>"),
        (f"{MATERIALIZE} %t in %t : ({T}, {T}) -> ()", "one result for each tensor"),
        (f"{MATERIALIZE} %t in %m : ({T}, {M}) -> ()", "must be 'writable'"),
        (f"{MATERIALIZE} %t in restrict %t : ({T}, {T}) -> {T}", "only when its destination is a memref"),
        (f"bufferization.to_tensor %m : {M} to tensor<2xf32>", "same shape"),
        (f"bufferization.to_buffer %t : {T} to memref<?xi32>", "same element type"),
        (f"bufferization.dealloc (%m : {M}) if (%c, %c)", "1 memref, but 2 conditions"),
    ],
)
def test_invalid_op_is_rejected(op, words):
    assert_rejected(function(f"{op} // here"), words)


def test_materializing_writes_only_to_a_memref():
    module = parse(function(f"{MATERIALIZE} %t in writable %m : ({T}, {M}) -> ()"))
    (into_memref,) = module.walk(bufferization.MaterializeInDestination)
    into_tensor = bufferization.MaterializeInDestination(
        into_memref.source, into_memref.source, into_memref.source.type
    )
    assert into_memref.effects() == [(ir.Effect.WRITE, into_memref.dest)]
    assert ir.has_no_effects(into_tensor)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("func.func @f(%t: i1 {bufferization.writable = 1}) { return }", "true or false"),
        ("func.func private @f(i1 {bufferization.writable = true})", "has no body"),
        ('func.func private @f(i1 {bufferization.access = "rw"})', "read-write"),
        ("func.func private @f(i1 {bufferization.buffer_layout = 1})", "affine map"),
        ("func.func private @f(i1 {bufferization.writeable = true})", "does not define"),
        ("func.func private @f() attributes {bufferization.escape}", "does not define"),
        ("%0 = arith.constant {bufferization.manual_deallocation} 1", "neither allocates nor frees"),
    ],
)
def test_invalid_attribute_is_rejected(text, words):
    assert_rejected(text, words)
