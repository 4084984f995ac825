; What `llvm.powi` becomes: a float to an integer power, by repeated squaring.

define weak hidden float @__powisf2(float %base, i32 %exponent) nounwind {
entry:
  %magnitude = call i32 @llvm.abs.i32(i32 %exponent, i1 false)
  br label %square

square:
  %bits = phi i32 [ %magnitude, %entry ], [ %rest, %square ]
  %power = phi float [ %base, %entry ], [ %squared, %square ]
  %product = phi float [ 1.0, %entry ], [ %so.far, %square ]
  %is.set = trunc i32 %bits to i1
  %multiplied = fmul float %product, %power
  %so.far = select i1 %is.set, float %multiplied, float %product
  %squared = fmul float %power, %power
  %rest = lshr i32 %bits, 1
  %more = icmp ne i32 %rest, 0
  br i1 %more, label %square, label %done

done:
  %is.negative = icmp slt i32 %exponent, 0
  %inverse = fdiv float 1.0, %so.far
  %result = select i1 %is.negative, float %inverse, float %so.far
  ret float %result
}

define weak hidden double @__powidf2(double %base, i32 %exponent) nounwind {
entry:
  %magnitude = call i32 @llvm.abs.i32(i32 %exponent, i1 false)
  br label %square

square:
  %bits = phi i32 [ %magnitude, %entry ], [ %rest, %square ]
  %power = phi double [ %base, %entry ], [ %squared, %square ]
  %product = phi double [ 1.0, %entry ], [ %so.far, %square ]
  %is.set = trunc i32 %bits to i1
  %multiplied = fmul double %product, %power
  %so.far = select i1 %is.set, double %multiplied, double %product
  %squared = fmul double %power, %power
  %rest = lshr i32 %bits, 1
  %more = icmp ne i32 %rest, 0
  br i1 %more, label %square, label %done

done:
  %is.negative = icmp slt i32 %exponent, 0
  %inverse = fdiv double 1.0, %so.far
  %result = select i1 %is.negative, double %inverse, double %so.far
  ret double %result
}
