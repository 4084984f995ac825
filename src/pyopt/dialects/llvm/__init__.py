"""The `llvm` dialect: LLVM IR as ops, with block arguments in place of phis and ops in place of constants."""

# isort: off
from pyopt.dialects.llvm.aggregates import ExtractElement, ExtractValue, InsertElement, InsertValue, ShuffleVector
from pyopt.dialects.llvm.arithmetic import (
    AShr, Add, AddrSpaceCast, And, Bitcast, Cast, FAdd, FCmp, FDiv, FMul, FNeg, FPExt, FPToSI, FPToUI, FPTrunc, FRem,
    FSub, FloatBinary, Freeze, ICmp, IntToPtr, IntegerBinary, LShr, Mul, Or, PtrToInt, SDiv, SExt, SIToFP, SRem, Select,
    Shl, Sub, Trunc, UDiv, UIToFP, URem, XOr, ZExt,
)  # fmt: skip
from pyopt.dialects.llvm.attributes import MemoryEffects
from pyopt.dialects.llvm.branches import Br, CondBr, Switch, Unreachable
from pyopt.dialects.llvm.constants import Constant, Poison, Undef, Zero
from pyopt.dialects.llvm.functions import Call, CallIntrinsic, Func, Return
from pyopt.dialects.llvm.globals import AddressOf, Global
from pyopt.dialects.llvm.intrinsics import (
    ACos, ASin, ATan, ATan2, Abs, BSwap, BitReverse, Ceil, ConstrainedFPTrunc, CopySign, Cos, Cosh, CtPop, Ctlz, Cttz,
    Exp, Exp10, Exp2, FAbs, FMA, FMulAdd, FTrunc, FloatBinaryIntrinsic, FloatUnaryIntrinsic, Floor, INTRINSICS,
    IntegerBinaryIntrinsic, IntegerUnaryIntrinsic, Intrinsic, IsFPClass, Log, Log10, Log2, MaskedReduction, MaxNum,
    Maximum, MinNum, Minimum, NearbyInt, OrderedReduction, Pow, PowI, Reduction, Rint, Round, RoundEven,
    SAddWithOverflow, SMax, SMin, SMulWithOverflow, SSubWithOverflow, Sin, Sinh, Sqrt, StepVector, Tan, Tanh,
    UAddWithOverflow, UMax, UMin, UMulWithOverflow, USubWithOverflow, VPReduceAdd, VPReduceAnd, VPReduceFAdd,
    VPReduceFMax, VPReduceFMin, VPReduceFMul, VPReduceMul, VPReduceOr, VPReduceSMax, VPReduceSMin, VPReduceUMax,
    VPReduceUMin, VPReduceXOr, VectorReduceAdd, VectorReduceAnd, VectorReduceFAdd, VectorReduceFMax,
    VectorReduceFMaximum, VectorReduceFMin, VectorReduceFMinimum, VectorReduceFMul, VectorReduceMul, VectorReduceOr,
    VectorReduceSMax, VectorReduceSMin, VectorReduceUMax, VectorReduceUMin, VectorReduceXOr, WithOverflow,
)  # fmt: skip
from pyopt.dialects.llvm.layout import alignment_of, bit_width, member_offsets, size_of, store_size
from pyopt.dialects.llvm.memory import Alloca, AtomicRMW, CmpXchg, Fence, GetElementPtr, Load, Store
from pyopt.dialects.llvm.memory_intrinsics import (
    Assume, MaskedLoad, MaskedStore, Memcpy, Memmove, Memset, Prefetch, StackRestore, StackSave, Trap,
)  # fmt: skip
from pyopt.dialects.llvm.types import (
    ArrayType, FunctionType, PTR, PointerType, StructType, VOID, VoidType, is_compatible, member_type,
)  # fmt: skip

__all__ = [
    "FMA", "INTRINSICS", "PTR", "VOID", "ACos", "AShr", "ASin", "ATan", "ATan2", "Abs", "Add", "AddrSpaceCast",
    "AddressOf", "Alloca", "And", "ArrayType", "Assume", "AtomicRMW", "BSwap", "BitReverse", "Bitcast", "Br", "Call",
    "CallIntrinsic", "Cast", "Ceil", "CmpXchg", "CondBr", "Constant", "ConstrainedFPTrunc", "CopySign", "Cos", "Cosh",
    "CtPop", "Ctlz", "Cttz", "Exp", "Exp2", "Exp10", "ExtractElement", "ExtractValue", "FAbs", "FAdd", "FCmp", "FDiv",
    "FMul", "FMulAdd", "FNeg", "FPExt", "FPToSI", "FPToUI", "FPTrunc", "FRem", "FSub", "FTrunc", "Fence", "FloatBinary",
    "FloatBinaryIntrinsic", "FloatUnaryIntrinsic", "Floor", "Freeze", "Func", "FunctionType", "GetElementPtr", "Global",
    "ICmp", "InsertElement", "InsertValue", "IntToPtr", "IntegerBinary", "IntegerBinaryIntrinsic",
    "IntegerUnaryIntrinsic", "Intrinsic", "IsFPClass", "LShr", "Load", "Log", "Log2", "Log10", "MaskedLoad",
    "MaskedReduction", "MaskedStore", "MaxNum", "Maximum", "Memcpy", "Memmove", "MemoryEffects", "Memset", "MinNum",
    "Minimum", "Mul", "NearbyInt", "Or", "OrderedReduction", "PointerType", "Poison", "Pow", "PowI", "Prefetch",
    "PtrToInt", "Reduction", "Return", "Rint", "Round", "RoundEven", "SAddWithOverflow", "SDiv", "SExt", "SIToFP",
    "SMax", "SMin", "SMulWithOverflow", "SRem", "SSubWithOverflow", "Select", "Shl", "ShuffleVector", "Sin", "Sinh",
    "Sqrt", "StackRestore", "StackSave", "StepVector", "Store", "StructType", "Sub", "Switch", "Tan", "Tanh", "Trap",
    "Trunc", "UAddWithOverflow", "UDiv", "UIToFP", "UMax", "UMin", "UMulWithOverflow", "URem", "USubWithOverflow",
    "Undef", "Unreachable", "VPReduceAdd", "VPReduceAnd", "VPReduceFAdd", "VPReduceFMax", "VPReduceFMin",
    "VPReduceFMul", "VPReduceMul", "VPReduceOr", "VPReduceSMax", "VPReduceSMin", "VPReduceUMax", "VPReduceUMin",
    "VPReduceXOr", "VectorReduceAdd", "VectorReduceAnd", "VectorReduceFAdd", "VectorReduceFMax", "VectorReduceFMaximum",
    "VectorReduceFMin", "VectorReduceFMinimum", "VectorReduceFMul", "VectorReduceMul", "VectorReduceOr",
    "VectorReduceSMax", "VectorReduceSMin", "VectorReduceUMax", "VectorReduceUMin", "VectorReduceXOr", "VoidType",
    "WithOverflow", "XOr", "ZExt", "Zero", "alignment_of", "bit_width", "is_compatible", "member_offsets",
    "member_type", "size_of", "store_size",
]  # fmt: skip
