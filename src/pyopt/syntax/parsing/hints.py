"""Messages that name the likely cause when text is not MLIR that pyopt reads."""

from __future__ import annotations

import re
import unicodedata

from pyopt.ir import Error, Position, Source, all_op_classes, find_op_class
from pyopt.ir.diagnostics import did_you_mean
from pyopt.ir.registry import dialect_of, load_dialect

OTHER_MLIR_DIALECTS = (
    "acc", "amdgpu", "amx", "arm_neon", "arm_sme", "arm_sve", "async", "dlti", "emitc", "irdl",
    "mpi", "nvgpu", "omp", "pdl", "pdl_interp", "ptr", "quant", "shape", "shard", "smt", "sparse_tensor", "spirv",
    "test", "wasmssa", "x86vector", "xegpu", "xevm",
)  # fmt: skip
"""These dialects are in MLIR but not in pyopt, so their names are no mistakes."""

_ONE_DEVICE = "pyopt runs on one device; export the function that each device runs, without its collectives"
_LEFT_OUT = {
    r"stablehlo\.(all_\w+|async_\w+|collective_\w+|reduce_scatter|cross-replica-sum|send|recv)": _ONE_DEVICE,
    r"sdy\..*": _ONE_DEVICE,
    r"stablehlo\.(infeed|outfeed)": "pass the data as an argument or a result",
    r"stablehlo\.uniform_\w+": "pyopt has no quantized types; compute in integers, with scales of your own",
    r"stablehlo\.rng": "it has a hidden state; use jax.random, which passes its keys",
    r"stablehlo\.(einsum|unary_einsum|torch_index_select|set_dimension_size)": "it is not in StableHLO's specification",
    r"chlo\..*": "pyopt has the functions that JAX uses; the pass chlo-legalize-to-stablehlo spells out the others",
    r"tosa\.(custom|dim|\w+_block_scaled|\w+_shape)": "pyopt has the operators of TOSA 1.0, with constant shapes",
    r"(mhlo|vhlo)\..*": "give pyopt StableHLO as text: jax.export.export(...).mlir_module()",
    r"torch\..*": "have torch-mlir lower it with output_type='linalg-on-tensors', or use pyopt.frontends.from_torch",
}
"""What frameworks may export beyond the subset, each with what to do. mlir-opt cannot read these files."""

_RENAMED = {
    "arith.maxf": "arith.maximumf",
    "arith.minf": "arith.minimumf",
    "bufferization.to_memref": "bufferization.to_buffer",
    "builtin.func": "func.func",
    "linalg.batch_matmul_transpose_a": "linalg.batch_matmul with indexing_maps",
    "linalg.batch_matmul_transpose_b": "linalg.batch_matmul with indexing_maps",
    "linalg.elemwise_binary": "linalg.elementwise",
    "linalg.elemwise_unary": "linalg.elementwise",
    "linalg.indexed_generic": "linalg.generic with linalg.index",
    "linalg.init_tensor": "tensor.empty",
    "linalg.matmul_transpose_a": "linalg.matmul with indexing_maps",
    "linalg.matmul_transpose_b": "linalg.matmul with indexing_maps",
    "linalg.matmul_unsigned": "linalg.matmul {cast = #linalg.type_fn<cast_unsigned>}",
    "linalg.pad_tensor": "tensor.pad",
    "linalg.tensor_collapse_shape": "tensor.collapse_shape",
    "linalg.tensor_expand_shape": "tensor.expand_shape",
    "llvm.mlir.null": "llvm.mlir.zero",
    "loop.for": "scf.for",
    "loop.if": "scf.if",
    "math.abs": "math.absf",
    "memref.buffer_cast": "bufferization.to_buffer",
    "memref.clone": "bufferization.clone",
    "memref.tensor_load": "bufferization.to_tensor",
    "memref.tensor_store": "bufferization.materialize_in_destination",
    "scf.foreach_thread": "scf.forall",
    "scf.foreach_thread.perform_concurrently": "scf.forall.in_parallel",
    "tensor.pack": "linalg.pack",
    "tensor.unpack": "linalg.unpack",
    "vector.extractelement": "vector.extract",
    "vector.insertelement": "vector.insert",
    "vector.splat": "vector.broadcast",
}

# Each pattern is looked for on the line of an error.
_OLDER_SYNTAX = {
    r"expand_shape (?!.*output_shape)": "expand_shape now states its sizes: '%t [[0, 1]] output_shape [2, %n] : ...'",
    r"!llvm\.ptr<\s*[^\d\s]": "pointers no longer have an element type: write '!llvm.ptr', and give the type to the "
    "load, getelementptr or alloca",
    r"bufferization\.to_tensor (?!.* to )": "to_tensor now states both types: ': memref<4xf32> to tensor<4xf32>'",
    r"bufferization\.to_buffer (?!.* to )": "to_buffer now states both types: ': tensor<4xf32> to memref<4xf32>'",
    r"vector\.extract (?!.* from )": "vector.extract now states both types: ': f32 from vector<4xf32>'",
    r"vector\.(insert|extract) [^:]*\[\d+ : i\d+": "positions no longer have a type: write '[0]'",
    r"offset ?: ?[\w?]+, strides ?:": "a layout is now written 'strided<[4, 1], offset: ?>'",
    r"linalg\.(fill|copy|matmul)\(": "linalg ops now take 'ins(%a : type) outs(%b : type)'",
    r"scf\.reduce\(%[\w.]+\)": "scf.reduce now has the type within its parentheses: 'scf.reduce(%x : f32) {...}'",
    r"<(maxf|minf)>": "these kinds are now 'maxnumf' and 'minnumf', or 'maximumf' and 'minimumf'",
    r"_sizes \[[^\]]*\[\d": "a size in brackets is scalable, and scalable vectors are not supported",
    r"^\s*```": "this is the fence of a Markdown code block; keep only what is within",
    r"^\s*(#\s|;|/\*)": "a comment in MLIR starts with '//'",
}
_LLVM_IR = re.compile(r"^(; ModuleID =|source_filename =|target (triple|datalayout) =|(define|declare) [^@\n]*@)", re.M)
_WINDOW = 4096

_LOOKALIKES = {
    "\u201c\u201d\u201e\u2033": '"',
    "\u2010\u2011\u2012\u2013\u2014\u2212": "-",
    "\u2192": "->",
    "\xd7": "x",
}


def explained(error: Error, source: Source) -> Error:
    """The error, with its likely cause if the text shows one."""
    place = error.location
    if not isinstance(place, Position):
        return error
    if _LLVM_IR.search(source.text, 0, min(place.offset + _WINDOW, 16 * _WINDOW)) and place.column == 1:
        return Error("this is LLVM IR (.ll), not MLIR; `mlir-translate --import-llvm` converts it", place)
    if re.fullmatch(r"[\w./\\:-]+\.mlir", source.text):
        return Error(f"'{source.text}' is the name of a file, not MLIR; parse_file reads one", place)
    # A word that is missing from the end of a line is reported at the start of the next.
    last = len(source.text[: place.offset].rstrip()) if error.message.startswith("expected '") else place.offset
    lines = [source.line_at(offset)[:_WINDOW] for offset in (place.offset, last)]
    for pattern, advice in _OLDER_SYNTAX.items():
        if any(re.search(pattern, line) for line in lines) and not error.notes:
            error.note(advice)
    return error


def stray_message(character: str) -> str:
    """Describe a character that starts no token."""
    if character.isascii() and character.isprintable():
        return f"unexpected {character!r}" + ("; a string takes double quotes" if character == "'" else "")
    if character == "\x1b":
        return "unexpected escape character; the file seems to hold a terminal's colour codes"
    if "\udc80" <= character <= "\udcff":
        return f"unexpected byte 0x{ord(character) & 0xFF:02X}, which is not UTF-8; save the file as UTF-8"
    found = f"unexpected {unicodedata.name(character, 'character').lower()} (U+{ord(character):04X})"
    category = unicodedata.category(character)
    plain = next((plain for fancy, plain in _LOOKALIKES.items() if character in fancy), None)
    if plain or category == "Zs":
        return f"{found}, perhaps pasted from a page; write {f'a plain {plain}' if plain else 'a plain space'}"
    if category in ("Cc", "Cf"):
        return f"{found}, which is invisible; delete it"
    return f"{found}; outside strings and comments, MLIR is ASCII"


def unknown_op_message(name: str, generic: bool) -> str:
    if not name:
        return "the name of an op cannot be empty"
    if find_op_class(name) is not None:
        return f"'{name}' has only the generic form"
    if name in _RENAMED:
        return f"'{name}' is from an older MLIR; today it is {_RENAMED[name]}"
    known = [op_class.name for op_class in all_op_classes()]
    if advice := next((advice for pattern, advice in _LEFT_OUT.items() if re.fullmatch(pattern, name)), None):
        return f"'{name}' is not supported: {advice}{did_you_mean(name, known)}"
    if dialect_of(name) in ("stablehlo", "tm_tensor"):
        return f"pyopt does not know the op '{name}'{did_you_mean(name, known)}"
    if "." not in name or name.startswith("std."):
        return _unprefixed_message(name, known)
    keep = "--allow-unregistered-dialect"
    needs = keep if generic else f"generic form (mlir-opt --mlir-print-op-generic) and {keep}"
    carry = f"; it can carry such ops through, given {needs}"
    if load_dialect(dialect_of(name)):
        return f"pyopt does not know the op '{name}'{carry}{did_you_mean(name, known)}"
    is_real = dialect_of(name) in OTHER_MLIR_DIALECTS
    typo = "" if is_real else did_you_mean(dialect_of(name), dict.fromkeys(map(dialect_of, known)))
    return f"pyopt does not know the dialect of '{name}'{carry}{typo or '; or --load a plugin that defines it'}"


def _unprefixed_message(name: str, known: list[str]) -> str:
    """Older MLIR had a standard dialect whose ops needed no prefix."""
    bare = name.removeprefix("std.")
    for dialect in ("builtin", "arith", "func", "cf", "memref", "math", "scf", "tensor"):
        if f"{dialect}.{bare}" in known:
            return f"'{name}' needs its dialect here: write '{dialect}.{bare}'"
    return f"expected an op, found '{name}'{did_you_mean(name, [*known, 'module', 'return'])}"
