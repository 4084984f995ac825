"""`func`. A function as a value is its op."""

from pyopt.checking.proving.executor import means
from pyopt.dialects import func

means(func.Call)(lambda ex, op, *arguments: ex.call(ex.symbols.lookup(op, op.target), arguments))
means(func.CallIndirect)(lambda ex, op, callee, *arguments: ex.call(callee, arguments))
means(func.Constant)(lambda ex, op: ex.symbols.lookup(op, op.value))
