; The conversions that LLVM calls where the processor has none for f16 or bf16. They round to nearest, ties to even.

define weak hidden float @__extendhfsf2(half %x) nounwind {
  %narrow = bitcast half %x to i16
  %bits = sext i16 %narrow to i32
  %sign = and i32 %bits, u0x80000000
  %magnitude = and i32 %bits, u0x7FFF
  %shifted = shl i32 %magnitude, 13
  ; Multiplying by 2^112 moves the exponent to its new bias, and normalizes a subnormal.
  %unbiased = bitcast i32 %shifted to float
  %scaled = fmul float %unbiased, 0x46F0000000000000
  %finite = bitcast float %scaled to i32
  %special = or i32 %shifted, u0x7F800000
  %is.finite = icmp ult i32 %magnitude, u0x7C00
  %unsigned = select i1 %is.finite, i32 %finite, i32 %special
  %signed = or i32 %unsigned, %sign
  %result = bitcast i32 %signed to float
  ret float %result
}

define weak hidden half @__truncsfhf2(float %x) nounwind {
  %bits = bitcast float %x to i32
  %magnitude = and i32 %bits, u0x7FFFFFFF
  ; The last place of 0.5 is that of an f16 subnormal, so the addition does the rounding.
  %absolute = bitcast i32 %magnitude to float
  %aligned = fadd float %absolute, 0.5
  %subnormal = bitcast float %aligned to i32
  %rebiased = sub i32 %magnitude, u0x38000000
  %rounded = call i32 @shift_to_nearest(i32 %rebiased, i32 13)
  %normal = call i32 @llvm.umin.i32(i32 %rounded, i32 u0x7C00)
  %is.tiny = icmp ult i32 %magnitude, u0x38800000
  %number = select i1 %is.tiny, i32 %subnormal, i32 %normal
  %is.nan = fcmp uno float %x, %x
  %wide = select i1 %is.nan, i32 u0x7E00, i32 %number
  %unsigned = trunc i32 %wide to i16
  %is.negative = icmp slt i32 %bits, 0
  %sign = select i1 %is.negative, i16 u0x8000, i16 0
  %signed = or i16 %unsigned, %sign
  %result = bitcast i16 %signed to half
  ret half %result
}

define weak hidden bfloat @__truncsfbf2(float %x) nounwind {
  %bits = bitcast float %x to i32
  %number = call i32 @shift_to_nearest(i32 %bits, i32 16)
  %high = lshr i32 %bits, 16
  %quiet = or i32 %high, u0x40
  %is.nan = fcmp uno float %x, %x
  %wide = select i1 %is.nan, i32 %quiet, i32 %number
  %narrow = trunc i32 %wide to i16
  %result = bitcast i16 %narrow to bfloat
  ret bfloat %result
}

define weak hidden half @__truncdfhf2(double %x) nounwind {
  %odd = call float @round_to_odd(double %x)
  %result = call half @__truncsfhf2(float %odd)
  ret half %result
}

define weak hidden bfloat @__truncdfbf2(double %x) nounwind {
  %odd = call float @round_to_odd(double %x)
  %result = call bfloat @__truncsfbf2(float %odd)
  ret bfloat %result
}

define private i32 @shift_to_nearest(i32 %bits, i32 %places) {
  %kept = lshr i32 %bits, %places
  %is.odd = and i32 %kept, 1
  %unit = shl i32 1, %places
  %all.dropped = sub i32 %unit, 1
  %under.half = lshr i32 %all.dropped, 1
  %bias = add i32 %under.half, %is.odd
  %biased = add i32 %bits, %bias
  %result = lshr i32 %biased, %places
  ret i32 %result
}

; Toward zero, with the last bit set if anything was lost. Rounding that again gives what one rounding would.
define private float @round_to_odd(double %x) {
  %nearest = fptrunc double %x to float
  %back = fpext float %nearest to double
  %back.size = call double @llvm.fabs.f64(double %back)
  %size = call double @llvm.fabs.f64(double %x)
  %is.beyond = fcmp ogt double %back.size, %size
  %is.inexact = fcmp one double %back, %x
  %excess = zext i1 %is.beyond to i32
  %sticky = zext i1 %is.inexact to i32
  %bits = bitcast float %nearest to i32
  %truncated = sub i32 %bits, %excess
  %odd = or i32 %truncated, %sticky
  %result = bitcast i32 %odd to float
  ret float %result
}
