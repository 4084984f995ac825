// applies: if_on_constant index_switch_on_constant inline_region while_false
func.func @main(%x: i32, %y: i32) -> (i32, i32, i32, i32) {
  %false = arith.constant false
  %c2 = arith.constant 2 : index
  %a = scf.if %false -> i32 { scf.yield %x : i32 } else { scf.yield %y : i32 }
  %b = scf.index_switch %c2 -> i32
  case 1 { scf.yield %y : i32 }
  case 2 { scf.yield %x : i32 }
  default { scf.yield %y : i32 }
  %c = scf.execute_region -> i32 {
    %s = arith.addi %x, %y : i32
    scf.yield %s : i32
  }
  %d = scf.while (%v = %x) : (i32) -> i32 {
    %w = arith.muli %v, %y : i32
    scf.condition(%false) %w : i32
  } do {
  ^bb0(%v: i32):
    scf.yield %v : i32
  }
  return %a, %b, %c, %d : i32, i32, i32, i32
}
// -----
// applies: short_for
func.func @main(%x: i8, %y: i8) -> (i8, i8, i8, i8) {
  %one = arith.constant 1 : i8
  %big = arith.constant 100 : i8
  %minus = arith.constant -56 : i8
  %none = scf.for %i = %one to %minus step %big iter_args(%a = %x) -> i8 : i8 {
    %b = arith.addi %a, %i : i8
    scf.yield %b : i8
  }
  %twice = scf.for unsigned %i = %one to %minus step %big iter_args(%a = %x) -> i8 : i8 {
    %b = arith.addi %a, %i : i8
    scf.yield %b : i8
  }
  %once = scf.for %i = %one to %big step %big iter_args(%a = %x) -> i8 : i8 {
    %b = arith.addi %a, %i : i8
    scf.yield %b : i8
  }
  %idle = scf.for %i = %one to %big step %one iter_args(%a = %x) -> i8 : i8 { scf.yield %y : i8 }
  return %none, %twice, %once, %idle : i8, i8, i8, i8
}
// -----
// An argument that is handed on unchanged, two that swap equal values, twins, one that is unused, and two that swap.
// applies: forward_invariant_values drop_unused_values
func.func @main(%n: index, %x: i32, %y: i32) -> (i32, i32, i32, i32, i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r:8 = scf.for %i = %c0 to %n step %c1 iter_args(%same = %x, %p = %y, %q = %y, %a = %x, %b = %x, %unused = %x, %u = %x, %v = %y)
      -> (i32, i32, i32, i32, i32, i32, i32, i32) {
    %s = arith.addi %a, %b : i32
    %t = arith.addi %s, %same : i32
    scf.yield %same, %q, %p, %t, %t, %s, %v, %u : i32, i32, i32, i32, i32, i32, i32, i32
  }
  return %r#0, %r#1, %r#3, %r#4, %r#6 : i32, i32, i32, i32, i32
}
// -----
// applies: forward_invariant_values drop_unused_values
func.func @main(%n: index, %x: i32) -> (index, i32, i1) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %false = arith.constant false
  %r:4 = scf.while (%i = %c0, %same = %x, %owned = %false, %unused = %x) : (index, i32, i1, i32) -> (i1, index, i32, i32) {
    %more = arith.cmpi slt, %i, %n : index
    scf.condition(%more) %owned, %i, %same, %unused : i1, index, i32, i32
  } do {
  ^bb0(%owned: i1, %i: index, %same: i32, %unused: i32):
    %next = arith.addi %i, %c1 : index
    %other = arith.addi %same, %same : i32
    scf.yield %next, %same, %owned, %other : index, i32, i1, i32
  }
  return %r#1, %r#2, %r#0 : index, i32, i1
}
// -----
// applies: if_as_select if_on_not condition_within_branch drop_unused_values drop_empty_else
func.func @main(%c: i1, %x: i32, %y: i32, %out: memref<i1>) -> i32 {
  %true = arith.constant true
  %not = arith.xori %c, %true : i1
  %r = scf.if %not -> i32 {
    scf.yield %x : i32
  } else {
    memref.store %c, %out[] : memref<i1>
    scf.yield %y : i32
  }
  return %r : i32
}
// -----
// applies: join_ifs join_nested_ifs
func.func @main(%c: i1, %d: i1, %x: i32, %a: memref<i32>, %b: memref<i32>) -> i32 {
  %r = scf.if %c -> i32 {
    %old = memref.load %a[] : memref<i32>
    scf.yield %old : i32
  } else {
    scf.yield %x : i32
  }
  scf.if %c { memref.store %r, %b[] : memref<i32> } else { memref.store %r, %a[] : memref<i32> }
  scf.if %d { memref.store %x, %b[] : memref<i32> }
  scf.if %d { memref.store %r, %a[] : memref<i32> } else { memref.store %r, %b[] : memref<i32> }
  scf.if %c {
    scf.if %d { memref.store %x, %a[] : memref<i32> }
  }
  return %r : i32
}
// -----
// applies: short_parallel_loop static_forall
func.func @main(%t: tensor<4xi32>, %part: tensor<1xi32>, %x: index) -> (tensor<4xi32>, tensor<4xi32>, index, index) {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %once = scf.forall (%i) = (1) to (2) step (1) shared_outs(%o = %t) -> (tensor<4xi32>) {
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %part into %o[%i] [1] [1] : tensor<1xi32> into tensor<4xi32>
      tensor.parallel_insert_slice %part into %o[3] [1] [1] : tensor<1xi32> into tensor<4xi32>
    }
  }
  %twice = scf.forall (%i) in (%c2) shared_outs(%o = %t) -> (tensor<4xi32>) {
    %loose = tensor.cast %part : tensor<1xi32> to tensor<?xi32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %loose into %o[%i] [%c1] [1] : tensor<?xi32> into tensor<4xi32>
    }
  }
  %sum = scf.parallel (%i) = (%c1) to (%c2) step (%c1) init (%x) -> index {
    scf.reduce(%i : index) {
    ^bb0(%a: index, %b: index):
      %s = arith.addi %a, %b : index
      scf.reduce.return %s : index
    }
  }
  %none = scf.parallel (%i) = (%c2) to (%c2) step (%c1) init (%x) -> index {
    scf.reduce(%i : index) {
    ^bb0(%a: index, %b: index):
      scf.reduce.return %b : index
    }
  }
  return %once, %twice, %sum, %none : tensor<4xi32>, tensor<4xi32>, index, index
}
