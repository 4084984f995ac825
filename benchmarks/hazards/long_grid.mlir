// A loop along y is longer than any grid may be, so the blocks must stride.
func.func @main(%m: memref<66000xi8>, %x: i8) {
  scf.forall (%i) in (66000) {
    %old = memref.load %m[%i] : memref<66000xi8>
    %new = arith.addi %old, %x : i8
    memref.store %new, %m[%i] : memref<66000xi8>
  } {mapping = [#gpu.block<y>]}
  return
}
