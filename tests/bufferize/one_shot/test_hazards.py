"""Programs on which a plausible analysis gives wrong results. MLIR 22 gets most of them wrong."""

import pytest

import pyopt
from tests.bufferize.programs import assert_same_results, checked, expand

HELPERS = """
  func.func private @table() -> T {
    %t = arith.constant dense<[2, 4, 6, 8]> : T
    return %t : T
  }
  func.func private @table_again() -> T {
    %t = call @table() : () -> T
    return %t : T
  }
  func.func private @fresh_twice(%t: T) -> (T, T) {
    %e = tensor.empty() : T
    %d = linalg.add ins(%t, %t : T, T) outs(%e : T) -> T
    return %d, %d : T, T
  }
  func.func private @same_twice(%t: T) -> (T, T) {
    return %t, %t : T, T
  }
  func.func private @two_scratch(%p: T, %q: T, %v: i32) -> i32 {
    %w = arith.addi %v, %v : i32
    %f = linalg.fill ins(%v : i32) outs(%p : T) -> T
    %g = linalg.fill ins(%w : i32) outs(%q : T) -> T
    %x = tensor.extract %f[%c0] : T
    %y = tensor.extract %g[%c0] : T
    %s = arith.subi %x, %y : i32
    return %s : i32
  }
  func.func private @either(%t: T, %u: T, %f: i1) -> T {
    %e = tensor.empty() : T
    %d = linalg.add ins(%u, %u : T, T) outs(%e : T) -> T
    %r = arith.select %f, %t, %d : T
    return %r : T
  }
  func.func private @fresh_beside(%t: T, %u: T, %f: i1) -> T {
    %g = bufferization.alloc_tensor() copy(%u) : T
    %unused = arith.select %f, %t, %g : T
    return %g : T
  }
  func.func private @flattened(%u: tensor<*xi32>) -> T {
    %shape = tensor.from_elements %c4 : tensor<1xindex>
    %r = tensor.reshape %u(%shape) : (tensor<*xi32>, tensor<1xindex>) -> T
    return %r : T
  }
  func.func private @countdown(%n: index) -> T {
    %done = arith.cmpi eq, %n, %c0 : index
    %r = scf.if %done -> T {
      %k = arith.constant dense<[1, 3, 5, 7]> : T
      scf.yield %k : T
    } else {
      %m = arith.subi %n, %c1 : index
      %t = func.call @countdown(%m) : (index) -> T
      scf.yield %t : T
    }
    return %r : T
  }
"""

SQUARE_IN_LOOP = """
      %t = linalg.mul ins(%a, %a : T, T) outs(%a : T) -> T
      %y = tensor.extract %t[%c1] : T"""

CASES = {
    "affine.for repeats": f"""
      %x = affine.for %i = 0 to 3 iter_args(%sum = %v) -> i32 {{ {SQUARE_IN_LOOP}
        %s = arith.addi %sum, %y : i32
        affine.yield %s : i32
      }}
      return %b, %x : T, i32""",
    "scf.parallel repeats": f"""
      %x = scf.parallel (%i) = (%c0) to (%c3) step (%c1) init (%v) -> i32 {{ {SQUARE_IN_LOOP}
        scf.reduce(%y : i32) {{
        ^bb0(%p: i32, %q: i32):
          %s = arith.addi %p, %q : i32
          scf.reduce.return %s : i32
        }}
      }}
      return %b, %x : T, i32""",
    "a cycle of blocks repeats": f"""
      cf.br ^head(%c0 : index)
    ^head(%i: index): {SQUARE_IN_LOOP}
      %next = arith.addi %i, %c1 : index
      %again = arith.cmpi ult, %next, %c3 : index
      cf.cond_br %again, ^head(%next : index), ^end
    ^end:
      return %b, %y : T, i32""",
    "an argument is written in one later block and read in another": """
      cf.br ^write
    ^write:
      %u = tensor.insert %v into %a[%c1] : T
      cf.br ^read
    ^read:
      %x = tensor.extract %a[%c1] : T
      return %u, %x : T, i32""",
    "two block arguments are one tensor": """
      cf.br ^next(%a, %a : T, T)
    ^next(%p: T, %q: T):
      %u = tensor.insert %v into %p[%c1] : T
      %x = tensor.extract %q[%c1] : T
      return %u, %x : T, i32""",
    "index_switch yields its operand": """
      %n = arith.index_castui %f : i1 to index
      %s = scf.index_switch %n -> T case 0 { scf.yield %a : T } default { scf.yield %b : T }
      %u = tensor.insert %v into %s[%c1] : T
      %x = tensor.extract %a[%c1] : T
      return %u, %x : T, i32""",
    "a constant comes through two calls": """
      %t = call @table_again() : () -> T
      %u = tensor.insert %v into %t[%c1] : T
      return %u, %v : T, i32""",
    "a constant comes out of a recursion": """
      %t = call @countdown(%c2) : (index) -> T
      %u = tensor.insert %v into %t[%c1] : T
      return %u, %v : T, i32""",
    "two results are one new tensor": """
      %p, %q = call @fresh_twice(%a) : (T) -> (T, T)
      %u = tensor.insert %v into %q[%c1] : T
      %x = tensor.extract %p[%c1] : T
      return %u, %x : T, i32""",
    "two results are one argument, which is copied": """
      %p, %q = call @same_twice(%a) : (T) -> (T, T)
      %u = tensor.insert %v into %p[%c1] : T
      %x = tensor.extract %q[%c1] : T
      %y = tensor.extract %a[%c1] : T
      %s = arith.addi %x, %y : i32
      return %u, %s : T, i32""",
    "one tensor is the scratch space of two arguments": """
      %e = tensor.empty() : T
      %x = call @two_scratch(%e, %e, %v) : (T, T, i32) -> i32
      return %a, %x : T, i32""",
    "parallel iterations hand a callee one tensor as scratch space": """
      %e = tensor.empty() : T
      %g = tensor.empty() : T
      %r = scf.forall (%i) in (4) shared_outs(%o = %a) -> T {
        %y = tensor.extract %b[%i] : T
        %z = func.call @two_scratch(%e, %g, %y) : (T, T, i32) -> i32
        %p = tensor.from_elements %z : tensor<1xi32>
        scf.forall.in_parallel { tensor.parallel_insert_slice %p into %o[%i] [1] [1] : tensor<1xi32> into T }
      }
      return %r, %v : T, i32""",
    "a dead write within a loop hits what the loop carries": """
      %e = tensor.empty() : T
      %r = scf.for %i = %c0 to %c2 step %c1 iter_args(%t = %e) -> T {
        %u = linalg.add ins(%a, %b : T, T) outs(%t : T) -> T
        %dead = linalg.fill ins(%v : i32) outs(%e : T) -> T
        scf.yield %u : T
      }
      return %r, %v : T, i32""",
    "a loop yields one new tensor twice": """
      %r, %q = scf.for %i = %c0 to %c3 step %c1 iter_args(%t = %a, %u = %b) -> (T, T) {
        %w = tensor.insert %v into %t[%i] : T
        %e = tensor.empty() : T
        %n = linalg.sub ins(%w, %u : T, T) outs(%e : T) -> T
        scf.yield %n, %n : T, T
      }
      return %r, %v : T, i32""",
    "a while loop is handed an outer tensor, and writes before its condition": """
      %r:2 = scf.while (%i = %c0, %t = %a) : (index, T) -> (index, T) {
        %u = linalg.add ins(%t, %t : T, T) outs(%t : T) -> T
        %again = arith.cmpi ult, %i, %c3 : index
        scf.condition(%again) %i, %u : index, T
      } do {
      ^bb0(%j: index, %w: T):
        %next = arith.addi %j, %c1 : index
        scf.yield %next, %b : index, T
      }
      return %r#1, %v : T, i32""",
    "the slice of an outer tensor moves from trip to trip": """
      %x = scf.for %i = %c0 to %c3 step %c1 iter_args(%sum = %v) -> i32 {
        %s = tensor.extract_slice %a[%i] [1] [1] : T to tensor<1xi32>
        %u = linalg.fill ins(%v : i32) outs(%s : tensor<1xi32>) -> tensor<1xi32>
        %w = tensor.insert_slice %u into %a[%i] [1] [1] : tensor<1xi32> into T
        %y = tensor.extract %w[%c0] : T
        scf.yield %y : i32
      }
      return %b, %x : T, i32""",
    "a strided output keeps the elements between": """
      %h = tensor.extract_slice %b[0] [2] [1] : T to tensor<2xi32>
      %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (2 * i)>], iterator_types = ["parallel"]}
          ins(%h : tensor<2xi32>) outs(%a : T) { ^bb0(%p: i32, %q: i32): linalg.yield %p : i32 } -> T
      %x = tensor.extract %a[%c0] : T
      return %r, %x : T, i32""",
    "a map reads its destination": """
      %r = linalg.map ins(%b : T) outs(%a : T) (%p: i32, %q: i32) {
        %s = arith.subi %q, %p : i32
        linalg.yield %s : i32
      }
      %x = tensor.extract %a[%c0] : T
      return %r, %x : T, i32""",
    "a masked write keeps the other lanes": """
      %lanes = vector.broadcast %v : i32 to vector<4xi32>
      %mask = vector.constant_mask [2] : vector<4xi1>
      %r = vector.transfer_write %lanes, %a[%c0], %mask {in_bounds = [true]} : vector<4xi32>, T
      %x = tensor.extract %a[%c0] : T
      return %r, %x : T, i32""",
    "a write within vector.mask keeps the other lanes": """
      %lanes = vector.broadcast %v : i32 to vector<4xi32>
      %mask = vector.constant_mask [2] : vector<4xi1>
      %r = vector.mask %mask { vector.transfer_write %lanes, %a[%c0] : vector<4xi32>, T } : vector<4xi1> -> T
      %x = tensor.extract %a[%c0] : T
      return %r, %x : T, i32""",
    "a write of lower rank keeps the other rows": """
      %m = tensor.expand_shape %a [[0, 1]] output_shape [2, 2] : T into tensor<2x2xi32>
      %lanes = vector.broadcast %v : i32 to vector<2xi32>
      %w = vector.transfer_write %lanes, %m[%c0, %c0] : vector<2xi32>, tensor<2x2xi32>
      %r = tensor.collapse_shape %w [[0, 1]] : tensor<2x2xi32> into T
      %x = tensor.extract %m[%c0, %c0] : tensor<2x2xi32>
      return %r, %x : T, i32""",
    "parallel insertions exchange two slices": """
      %r, %q = scf.forall (%i) in (4) shared_outs(%o = %a, %p = %b) -> (T, T) {
        %s = tensor.extract_slice %o[%i] [1] [1] : T to tensor<1xi32>
        %t = tensor.extract_slice %p[%i] [1] [1] : T to tensor<1xi32>
        scf.forall.in_parallel {
          tensor.parallel_insert_slice %s into %p[%i] [1] [1] : tensor<1xi32> into T
          tensor.parallel_insert_slice %t into %o[%i] [1] [1] : tensor<1xi32> into T
        }
      }
      %x = tensor.extract %q[%c1] : T
      return %r, %x : T, i32""",
    "a shared output with no insertion stays as it was": """
      %r, %q = scf.forall (%i) in (4) shared_outs(%o = %a, %p = %b) -> (T, T) {
        %s = tensor.extract_slice %o[%i] [1] [1] : T to tensor<1xi32>
        %t = linalg.fill ins(%v : i32) outs(%s : tensor<1xi32>) -> tensor<1xi32>
        scf.forall.in_parallel { tensor.parallel_insert_slice %t into %p[%i] [1] [1] : tensor<1xi32> into T }
      }
      return %r, %v : T, i32""",
    "a shared output stays as it was outside its insertions": """
      %r = scf.forall (%i) in (2) shared_outs(%o = %a) -> T {
        %t = linalg.fill ins(%v : i32) outs(%o : T) -> T
        %x = tensor.extract %t[%i] : T
        %s = tensor.from_elements %x : tensor<1xi32>
        scf.forall.in_parallel { tensor.parallel_insert_slice %s into %o[%i] [1] [1] : tensor<1xi32> into T }
      }
      return %r, %v : T, i32""",
    "an input is the destination or a shifted slice": """
      %low = tensor.extract_slice %a[0] [3] [1] : T to tensor<3xi32>
      %high = tensor.extract_slice %a[1] [3] [1] : T to tensor<3xi32>
      %s = arith.select %f, %low, %high : tensor<3xi32>
      %t = linalg.add ins(%s, %s : tensor<3xi32>, tensor<3xi32>) outs(%high : tensor<3xi32>) -> tensor<3xi32>
      %x = tensor.extract %t[%c2] : tensor<3xi32>
      return %b, %x : T, i32""",
    "a reversed slice is copied onto its source": """
      %t = linalg.add ins(%a, %b : T, T) outs(%a : T) -> T
      %s = tensor.extract_slice %t[3] [4] [-1] : T to T
      %r = linalg.copy ins(%s : T) outs(%t : T) -> T
      return %r, %v : T, i32""",
    "a part is put back reversed": """
      %p = tensor.extract_slice %a[1] [2] [1] : T to tensor<2xi32>
      %s = tensor.extract_slice %p[1] [2] [-1] : tensor<2xi32> to tensor<2xi32>
      %r = tensor.insert_slice %s into %a[1] [2] [1] : tensor<2xi32> into T
      return %r, %v : T, i32""",
    "a read-only memref outlives its op": """
      %m = bufferization.to_buffer %a read_only : T to memref<4xi32, strided<[?], offset: ?>>
      %r = tensor.insert %v into %a[%c0] : T
      %x = memref.load %m[%c0] : memref<4xi32, strided<[?], offset: ?>>
      return %r, %x : T, i32""",
    "a view of a written memref outlives its op": """
      %e = tensor.empty() : T
      %m = bufferization.to_buffer %e : T to memref<4xi32>
      %view = memref.cast %m : memref<4xi32> to memref<?xi32>
      %r = linalg.copy ins(%a : T) outs(%e : T) -> T
      memref.store %v, %view[%c0] : memref<?xi32>
      return %r, %v : T, i32""",
    "a call that may return an empty tensor has contents": """
      %e = tensor.empty() : T
      %no = arith.constant false
      %p = call @either(%e, %a, %no) : (T, T, i1) -> T
      %g = linalg.fill ins(%v : i32) outs(%e : T) -> T
      %r = tensor.insert %v into %p[%c0] : T
      %x = tensor.extract %g[%c1] : T
      return %r, %x : T, i32""",
    "an unranked tensor with gaps is reshaped": """
      %t = tensor.concat dim(0) %a, %b : (T, T) -> tensor<8xi32>
      %s = tensor.extract_slice %t[1] [4] [2] : tensor<8xi32> to T
      %u = tensor.cast %s : T to tensor<*xi32>
      %r = call @flattened(%u) : (tensor<*xi32>) -> T
      return %r, %v : T, i32""",
    "an unranked tensor is copied for a loop that writes it": """
      %u = tensor.cast %a : T to tensor<*xi32>
      %w = scf.for %i = %c0 to %c2 step %c1 iter_args(%p = %u) -> tensor<*xi32> {
        %t = tensor.cast %p : tensor<*xi32> to T
        %s = tensor.insert %v into %t[%i] : T
        %q = tensor.cast %s : T to tensor<*xi32>
        scf.yield %q : tensor<*xi32>
      }
      %r = tensor.cast %w : tensor<*xi32> to T
      %old = tensor.cast %u : tensor<*xi32> to T
      %x = tensor.extract %old[%c0] : T
      return %r, %x : T, i32""",
    "an alloca_scope yields a tensor": """
      %r = memref.alloca_scope -> T {
        %t = tensor.insert %v into %a[%c0] : T
        memref.alloca_scope.return %t : T
      }
      %x = tensor.extract %a[%c0] : T
      return %r, %x : T, i32""",
    "a new result of a call is in the alias set of an empty argument": """
      %e = tensor.empty() : T
      %p = call @fresh_beside(%e, %a, %f) : (T, T, i1) -> T
      %r = tensor.insert %v into %p[%c0] : T
      %x = tensor.extract %p[%c0] : T
      return %r, %x : T, i32""",
    "a reshape changes sizes and keeps the type": """
      %s = tensor.from_elements %c1, %c4 : tensor<2xindex>
      %z = tensor.from_elements %c4, %c1 : tensor<2xindex>
      %t = bufferization.alloc_tensor() copy(%a) : T
      %row = tensor.reshape %t(%s) : (T, tensor<2xindex>) -> tensor<?x?xi32>
      %column = tensor.reshape %row(%z) : (tensor<?x?xi32>, tensor<2xindex>) -> tensor<?x?xi32>
      %u = tensor.insert %v into %column[%c1, %c0] : tensor<?x?xi32>
      %x = tensor.extract %row[%c0, %c1] : tensor<?x?xi32>
      return %b, %x : T, i32""",
    "a while loop hands its init on under another type": """
      %w = scf.while (%t = %a) : (T) -> tensor<?xi32> {
        %no = arith.constant false
        %d = tensor.cast %t : T to tensor<?xi32>
        scf.condition(%no) %d : tensor<?xi32>
      } do {
      ^bb0(%d: tensor<?xi32>):
        %t = tensor.cast %d : tensor<?xi32> to T
        scf.yield %t : T
      }
      %r = linalg.fill ins(%v : i32) outs(%a : T) -> T
      %x = tensor.extract %w[%c0] : tensor<?xi32>
      return %r, %x : T, i32""",
    "a loop reverses a slice that is then put back": """
      %p = tensor.extract_slice %a[0] [4] [1] : T to T
      %w = scf.for %i = %c0 to %c1 step %c1 iter_args(%t = %p) -> T {
        %s = tensor.extract_slice %t[3] [4] [-1] : T to T
        scf.yield %s : T
      }
      %r = tensor.insert_slice %w into %a[0] [4] [1] : T into T
      return %r, %v : T, i32""",
    "parallel iterations reach one empty tensor through a branch": """
      %e = tensor.empty() : tensor<1xi32>
      %r = scf.forall (%i) in (4) shared_outs(%o = %a) -> T {
        %y = tensor.extract %b[%i] : T
        %p = scf.execute_region -> tensor<1xi32> {
          cf.br ^next(%e : tensor<1xi32>)
        ^next(%s: tensor<1xi32>):
          %t = linalg.fill ins(%y : i32) outs(%s : tensor<1xi32>) -> tensor<1xi32>
          scf.yield %t : tensor<1xi32>
        }
        scf.forall.in_parallel { tensor.parallel_insert_slice %p into %o[%i] [1] [1] : tensor<1xi32> into T }
      }
      return %r, %v : T, i32""",
    "parallel iterations reach one empty tensor through a conditional": """
      %e = tensor.empty() : tensor<1xi32>
      %r = scf.forall (%i) in (4) shared_outs(%o = %a) -> T {
        %y = tensor.extract %b[%i] : T
        %s = scf.if %f -> tensor<1xi32> {
          scf.yield %e : tensor<1xi32>
        } else {
          %n = tensor.from_elements %v : tensor<1xi32>
          scf.yield %n : tensor<1xi32>
        }
        %p = linalg.fill ins(%y : i32) outs(%s : tensor<1xi32>) -> tensor<1xi32>
        scf.forall.in_parallel { tensor.parallel_insert_slice %p into %o[%i] [1] [1] : tensor<1xi32> into T }
      }
      return %r, %v : T, i32""",
    "an iteration inserts the slice of another": """
      %r = scf.forall (%i) in (4) shared_outs(%o = %a) -> T {
        %j = arith.subi %c3, %i : index
        %s = tensor.extract_slice %o[%j] [1] [1] : T to tensor<1xi32>
        scf.forall.in_parallel { tensor.parallel_insert_slice %s into %o[%i] [1] [1] : tensor<1xi32> into T }
      }
      return %r, %v : T, i32""",
    "an iteration reads the element of another": """
      %r = scf.forall (%i) in (4) shared_outs(%o = %a) -> T {
        %j = arith.subi %c3, %i : index
        %y = tensor.extract %o[%j] : T
        %s = tensor.from_elements %y : tensor<1xi32>
        scf.forall.in_parallel { tensor.parallel_insert_slice %s into %o[%i] [1] [1] : tensor<1xi32> into T }
      }
      return %r, %v : T, i32""",
    "an iteration exchanges two of its own slices": """
      %r = scf.forall (%i) in (2) shared_outs(%o = %a) -> T {
        %j = arith.addi %i, %c2 : index
        %s = tensor.extract_slice %o[%i] [1] [1] : T to tensor<1xi32>
        %k = tensor.extract_slice %o[%j] [1] [1] : T to tensor<1xi32>
        %t = linalg.add ins(%s, %s : tensor<1xi32>, tensor<1xi32>) outs(%s : tensor<1xi32>) -> tensor<1xi32>
        %u = linalg.mul ins(%k, %k : tensor<1xi32>, tensor<1xi32>) outs(%k : tensor<1xi32>) -> tensor<1xi32>
        scf.forall.in_parallel {
          tensor.parallel_insert_slice %t into %o[%j] [1] [1] : tensor<1xi32> into T
          tensor.parallel_insert_slice %u into %o[%i] [1] [1] : tensor<1xi32> into T }
      }
      return %r, %v : T, i32""",
    "a loop carries an ever smaller slice": """
      %d = tensor.cast %a : T to tensor<?xi32>
      %w = scf.for %i = %c0 to %c2 step %c1 iter_args(%t = %d) -> tensor<?xi32> {
        %n = tensor.dim %t, %c0 : tensor<?xi32>
        %m = arith.subi %n, %c1 : index
        %s = tensor.extract_slice %t[1] [%m] [1] : tensor<?xi32> to tensor<?xi32>
        scf.yield %s : tensor<?xi32>
      }
      %u = tensor.insert %v into %w[%c0] : tensor<?xi32>
      %r = tensor.insert_slice %u into %b[0] [%c2] [1] : tensor<?xi32> into T
      return %r, %v : T, i32""",
    "a dead write within a payload hits the destination": """
      %e = tensor.empty() : T
      %r = linalg.map ins(%a : T) outs(%e : T) (%p: i32, %q: i32) {
        %t = linalg.fill ins(%p : i32) outs(%e : T) -> T
        linalg.yield %p : i32
      }
      return %r, %v : T, i32""",
}


@pytest.mark.parametrize("options", ["", "precise-analysis", "analysis-heuristic=top-down", "copy-before-write"])
@pytest.mark.parametrize("name", CASES)
def test_results_are_unchanged(name, options):
    main = f"func.func @main(%a: T, %b: T, %v: i32, %f: i1) -> (T, i32) {{\n{CASES[name]}\n}}"
    text = expand(HELPERS + main)
    module = checked(text, options)
    # The interpreter runs a structured op on whole arrays, which can hide an overlap that its loops would show.
    pyopt.PassManager.parse("convert-linalg-to-loops").run(module)
    assert_same_results(text, module)
