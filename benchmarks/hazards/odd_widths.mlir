// Values that do not fill their bytes, or that no register holds, cross as parameters and as elements.
func.func @main(%n: i4, %odd: i24, %wide: i128, %flag: i1, %half: bf16, %mask: vector<8xi1>, %narrow: memref<8xi4>,
                %masks: memref<8xvector<8xi1>>, %sums: memref<8xi128>, %floats: memref<8xf32>) {
  %minus = arith.constant -7 : i4
  %negative = arith.muli %n, %minus : i4
  scf.forall (%i) in (8) {
    %x = memref.load %narrow[%i] : memref<8xi4>
    %y = arith.addi %x, %negative : i4
    memref.store %y, %narrow[%i] : memref<8xi4>
    %a = arith.extui %y : i4 to i128
    %b = arith.extsi %odd : i24 to i128
    %c = arith.subi %a, %wide : i128
    %d = arith.muli %b, %c : i128
    memref.store %d, %sums[%i] : memref<8xi128>
    %old = memref.load %masks[%i] : memref<8xvector<8xi1>>
    %new = arith.xori %old, %mask : vector<8xi1>
    memref.store %new, %masks[%i] : memref<8xvector<8xi1>>
    %e = arith.extf %half : bf16 to f32
    %f = arith.uitofp %negative : i4 to f32
    %g = arith.select %flag, %e, %f : f32
    %h = arith.addf %e, %g : f32
    memref.store %h, %floats[%i] : memref<8xf32>
  }
  return
}
