// RUN: pyopt %s --convert-scf-to-cf --check-each

// The counter and the carried values become arguments of the block that tests. The output is in scf_to_cf.expected.
func.func @main(%n: index) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %total = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %c0) -> index {
    %next = arith.addi %sum, %i : index
    scf.yield %next : index
  }
  return %total : index
}
