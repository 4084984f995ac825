"""The ops of formulas that one op of the LLVM dialect stands for, with the same operands."""

from __future__ import annotations

from pyopt.dialects import arith, llvm, math
from pyopt.ir import Op

COUNTERPARTS: dict[type[Op], type[Op]] = {
    arith.AddI: llvm.Add, arith.SubI: llvm.Sub, arith.MulI: llvm.Mul,
    arith.DivSI: llvm.SDiv, arith.DivUI: llvm.UDiv, arith.RemSI: llvm.SRem, arith.RemUI: llvm.URem,
    arith.AndI: llvm.And, arith.OrI: llvm.Or, arith.XOrI: llvm.XOr,
    arith.ShLI: llvm.Shl, arith.ShRSI: llvm.AShr, arith.ShRUI: llvm.LShr,
    arith.MaxSI: llvm.SMax, arith.MaxUI: llvm.UMax, arith.MinSI: llvm.SMin, arith.MinUI: llvm.UMin,
    arith.AddF: llvm.FAdd, arith.SubF: llvm.FSub, arith.MulF: llvm.FMul, arith.DivF: llvm.FDiv,
    arith.RemF: llvm.FRem, arith.NegF: llvm.FNeg,
    arith.MaximumF: llvm.Maximum, arith.MinimumF: llvm.Minimum, arith.MaxNumF: llvm.MaxNum, arith.MinNumF: llvm.MinNum,
    math.AbsF: llvm.FAbs, math.Sqrt: llvm.Sqrt, math.CopySign: llvm.CopySign,
    arith.CmpI: llvm.ICmp, arith.CmpF: llvm.FCmp, arith.Select: llvm.Select,
    arith.ExtSI: llvm.SExt, arith.ExtUI: llvm.ZExt, arith.TruncI: llvm.Trunc, arith.ExtF: llvm.FPExt,
    arith.SIToFP: llvm.SIToFP, arith.UIToFP: llvm.UIToFP, arith.FPToSI: llvm.FPToSI, arith.FPToUI: llvm.FPToUI,
}  # fmt: skip
