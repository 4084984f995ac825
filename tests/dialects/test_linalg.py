import pytest

from pyopt import ir
from pyopt.dialects import arith, linalg
from pyopt.dialects.linalg.einsum import Einsum, row_maps
from pyopt.dialects.linalg.scalars import ARITY
from tests.support import assert_prints_as_upstream, assert_rejected, parse

ARGUMENTS = {
    "a": "tensor<4x4xf32>", "b": "tensor<4x6xf32>", "v": "tensor<4xf32>", "i": "tensor<4x4xi8>", "s": "f32",
    "m": "memref<4x4xf32>", "p": "tensor<2x2x2x2xf32>", "t": "tensor<4x4x4xf32>", "c": "tensor<4x4xcomplex<f32>>",
    "d": "tensor<?x?xf32>", "n": "index",
}  # fmt: skip
A, V = ARGUMENTS["a"], ARGUMENTS["v"]
SAME = "affine_map<(i, j) -> (i, j)>"


def function(body):
    return f"func.func @f({', '.join(f'%{name}: {type}' for name, type in ARGUMENTS.items())}) {{\n{body}\nreturn\n}}"


def io(inputs, outputs):
    """`ins(...) outs(...)` for arguments named by their letters."""
    return " ".join(
        f"{word}({', '.join(f'%{name}' for name in names)} : {', '.join(ARGUMENTS[name] for name in names)})"
        for word, names in (("ins", inputs), ("outs", outputs))
        if names
    )


def maps(loops, *operands):
    return f"indexing_maps = [{', '.join(f'affine_map<({loops}) -> ({operand})>' for operand in operands)}]"


def generic(operands, *indices, body="linalg.yield %x : f32", arguments="%x: f32, %y: f32", results=A):
    traits = f'{maps("i, j", *indices)}, iterator_types = ["parallel", "reduction"]'
    return f"linalg.generic {{{traits}}} {operands} {{ ^bb0({arguments}): {body} }} -> ({results})"


def only_op(text):
    return next(op for op in parse(function(text)).walk(linalg.Structured))


def values(*types):
    return ir.Block(types).arguments


def test_custom_syntax():
    unsigned = "{cast = #linalg.type_fn<cast_unsigned>}"
    ops = [
        f"linalg.fill {io('s', 'a')} -> {A}",
        f"linalg.copy {unsigned} {io('i', 'a')} -> {A}",
        f"linalg.matmul {maps('m, n, k', 'k, m', 'k', 'm, n')} {unsigned} {io('iv', 'a')} {{late}} -> {A}",
        f"linalg.matmul {{cast = #linalg.type_fn<cast_signed>}} {io('mm', 'm')}",
        f"linalg.matmul {io('cc', 'c')} -> {ARGUMENTS['c']}",
        f"linalg.copy {io('i', 'c')} -> {ARGUMENTS['c']}",
        f"linalg.contract {maps('m, n, k', 'k, m', 'n, k', 'n, m')} {io('ia', 'a')} -> {A}",
        f"linalg.elementwise kind=#linalg.elementwise_kind<add> {maps('i, j', 'j', 'j, i', 'i, j')} {io('va', 'a')} -> {A}",
        f"linalg.map {{ arith.addf }} {io('aa', 'a')} {{tag}}",
        f"linalg.map {{ other.op {{tag}} }} {io('a', 'a')}",
        f"linalg.map {io('', 'a')} (%o: f32) {{ linalg.yield %s : f32 }}",
        f"linalg.map {io('a', 'a')} (%x: f32, %o: f32) {{ %z = math.exp %x : f32 linalg.yield %z : f32 }}",
        f"linalg.reduce {{ arith.subf {{fastmath = #arith.fastmath<fast>}} }} {io('a', 'v')} dimensions = [1] {{tag}}",
        f"""linalg.reduce {io("a", "v")} dimensions = [0]
            (%x: f32, %y: f32) {{ %z = arith.subf %x, %y : f32 linalg.yield %z : f32 }}""",
        f"""linalg.reduce {io("aa", "vv")} dimensions = [1]
            (%x: f32, %y: f32, %z: f32, %w: f32) {{ linalg.yield %x, %y {{tag}} : f32, f32 }}""",
        f"linalg.transpose {io('t', 't')} permutation = [1, 2, 0] {{tag}}",
        f"linalg.broadcast {io('v', 't')} dimensions = [2, 0]",
        f"linalg.softmax {{tag}} dimension(1) {io('d', 'a')} -> {A}",
        f"linalg.softmax dimension(0) {io('m', 'm')}",
        f"""linalg.pack %a padding_value(%s : f32) outer_dims_perm = [1, 0] inner_dims_pos = [0, 1]
            inner_tiles = [2, 2] into %p : {A} -> {ARGUMENTS["p"]}""",
        f"linalg.unpack %d inner_dims_pos = [0] inner_tiles = [%n] into %v {{tag}} : {ARGUMENTS['d']} -> {V}",
        f"""linalg.generic {{doc = "d", early, indexing_maps = [{SAME}], iterator_types = ["parallel", "reduction"]}}
            {io("", "m")} attrs = {{late = 1}} {{ ^bb0(%x: f32): %j = linalg.index 1 : index linalg.yield %x : f32 }}""",
    ]
    assert_prints_as_upstream(function("\n".join(ops)))


def named_op(name, types):
    names = [f"%{index}" for index in range(len(types))]
    signature = ", ".join(f"{value}: {type}" for value, type in zip(names, types, strict=True))
    operands = f"ins({', '.join(names[:-1])} : {', '.join(types[:-1])}) outs({names[-1]} : {types[-1]})"
    return f"module {{ func.func @f({signature}) {{ {name} {operands} return }} }}"


@pytest.mark.parametrize(("narrow", "wide"), [("f16", "f32"), ("i8", "i32"), ("f32", "i16")])
def test_every_row_has_upstreams_maps_and_payload(narrow, wide):
    cases = []
    for op in ir.all_op_classes():
        if issubclass(op, Einsum) and not (op.name.endswith("unsigned") and "f" in narrow + wide):
            *inputs, output = [len(map.results) for map in row_maps(op.row)]
            types = [f"memref<{'?x' * rank}{narrow}>" if rank else narrow for rank in inputs]
            steps = ""
            if issubclass(op, linalg.Windowed):
                axes = sum(map(str.isupper, op.row))
                strides, dilations = (f"dense<{n[:axes]}> : tensor<{axes}xi64>" for n in ([2, 3, 4], [5, 6, 7]))
                steps = f"{{strides = {strides}, dilations = {dilations}}}"
            cases.append(named_op(f"{op.name} {steps}", [*types, f"memref<{'?x' * output}{wide}>"]))
    assert len(cases) > 50
    assert_prints_as_upstream("\n".join(cases))


def test_every_scalar_function_has_upstreams_payload():
    heads = {f"linalg.elementwise kind=#linalg.elementwise_kind<{kind}>": kind for kind in ARITY}
    heads |= {op.name: op.function for op in ir.all_op_classes() if "linalg" in op.name and hasattr(op, "function")}
    cases = []
    for head, kind in heads.items():
        elements = ["f32"] * ("unsigned" not in kind) + ["i32"] * (ARITY[kind] > 1 and kind != "powf")
        for element in elements + ["i1"] * (kind in ("add", "mul", "max_signed")):
            types = [f"memref<4x{element}>"] * (ARITY[kind] + 1)
            cases.append(named_op(head, ["memref<4xi1>", *types[1:]] if kind == "select" else types))
    assert_prints_as_upstream("\n".join(cases))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (generic(io("a", "a"), "i, j"), "2 operands, but 1 indexing map"),
        (generic(io("v", "a"), "i, j", "i, j"), "has rank 1"),
        (generic(io("b", "a"), "i, j", "i, j"), "runs loop d1 6 times"),
        (generic(io("v", "a"), "i + j", "i, j"), "reaches 6"),
        (generic(io("v", "a"), "1 - i", "i, j"), "reaches -2"),
        (generic(io("v", "v"), "i + j", "i", results=V), "no size for loop d1"),
        (generic(io("m", "a"), "i, j", "i, j"), "mixes them"),
        (generic(io("i", "a"), "i, j", "i, j"), "takes (i8, f32), not (f32, f32)"),
        (generic(io("a", "a"), "i, j", "i, j", results=""), f"to be {A}"),
        (generic(io("a", "a"), "i, j", "i, j", body="linalg.yield"), "0 values for 1 output"),
        (generic(io("a", "a"), "i, j", "i, j", body="linalg.yield %n : index"), "gives index for an element"),
        (generic(io("a", "a"), "i, j", "i, j", body="linalg.index 2 : index linalg.yield %x : f32"), "has 2 loops"),
        (generic(io("a", "a"), "i, j", "i, j").replace("reduction", "window"), 'not "window"'),
        ("linalg.index 0 : index", "within a structured op"),
        (f"linalg.fill {io('n', 'm')}", "to fill it with, not index"),
        (f"linalg.exp {io('i', 'a')} -> {A}", "needs floats, not i8"),
        (f"linalg.add {io('ia', 'a')} -> {A}", "not defined for i8 and f32"),
        (f"linalg.add {io('m', 'm')} return", "needs 2 inputs and 1 output, but has 1 input"),
        (f"linalg.matmul {io('ab', 'a')} -> {A}", "runs loop d1 6 times"),
        (f"linalg.matmul {maps('m, n, k', 'm', 'k, n', 'm, n')} {io('va', 'a')} -> {A}", "index operand 0 by"),
        (f"linalg.batch_matmul {maps('b, m, n, k', 'm, b, k', 'b, k, n', 'b, m, n')} {io('tt', 't')} -> {ARGUMENTS['t']}",
         "index operand 0 by"),
        (f"linalg.contract {io('mm', 'm')}", "must open with 'indexing_maps"),
        (f"linalg.contract {maps('i, j', 'i, j', 'i, j', 'i, j')} {io('mm', 'm')}", "a loop to sum over"),
        (f"linalg.contract {maps('i, j', 'i, j', 'i', 'i')} {io('av', 'v')} -> {V}", "both inputs or the output"),
        (f"linalg.conv_1d_nwc_wcf {{strides = dense<1> : tensor<2xi64>}} {io('tt', 't')} -> {ARGUMENTS['t']}",
         "shape 1xi64"),
        (f"linalg.map {{ math.exp }} {io('d', 'a')}", "needs the shape [4, 4]"),
        ("linalg.map { math.exp }", "needs an output"),
        (f"linalg.map {{ math.epx }} {io('a', 'a')}", "'math.epx'"),
        (f"linalg.reduce {{ arith.addf }} {io('t', 'v')} dimensions = [1, 0]", "increasing order"),
        (f"linalg.reduce {{ arith.addf }} {io('b', 'v')} dimensions = [0]", "needs the shape [6]"),
        (f"linalg.transpose {io('a', 'a')} permutation = [1, 1]", "needs a permutation"),
        (f"linalg.transpose {io('b', 'b')} permutation = [1, 0]", "needs the shape [6, 4]"),
        (f"linalg.broadcast {io('v', 'a')} dimensions = [2]", "distinct dimensions"),
        (f"linalg.softmax dimension(2) {io('m', 'm')}", "has rank 2"),
        (f"linalg.softmax dimension(0) {io('b', 'a')} -> {A}", "agree in shape"),
        (f"linalg.pack %v inner_dims_pos = [0] inner_tiles = [4] into %a : {V} -> {A}", "the shape [1, 4]"),
        (f"linalg.pack %v inner_dims_pos = [0] inner_tiles = [0] into %a : {V} -> {A}", "size 0"),
        (f"""%e = tensor.empty() : tensor<2x3xf32> linalg.pack %v inner_dims_pos = [0] inner_tiles = [3]
            into %e : {V} -> tensor<2x3xf32>""", "needs a padding value"),
    ],
)  # fmt: skip
def test_invalid(text, words):
    first, _, rest = text.partition("\n")
    assert_rejected(function(f"{first} // here\n{rest}"), words)


def test_a_contraction_must_multiply_and_add():
    op = only_op(f"linalg.matmul {io('mm', 'm')}")
    op.payload.terminator.set_operand(0, op.argument_for(0))
    with pytest.raises(ir.Error, match="adds the product"):
        ir.verify(op)


def test_loops_prefer_a_static_size():
    op = only_op(f"linalg.matmul {io('db', 'd')} -> {ARGUMENTS['d']}")
    assert op.iterator_types == ("parallel", "parallel", "reduction")
    assert op.loop_ranges == (None, 6, 4)
    assert op.loop_sources == ((0, 0), (1, 1), (1, 0))


def test_transpose_maps_follow_the_permutation():
    source, dest = values(ir.TensorType((2, 3, 4), ir.F32), ir.TensorType((3, 4, 2), ir.F32))
    op = linalg.Transpose([source], [dest], [1, 2, 0])
    ir.verify(op)
    assert op.indexing_maps[0].evaluate(dest.type.shape) == source.type.shape
    assert op.result_types == (dest.type,)


def test_properties_and_attributes_before_the_operands():
    unsigned, signed = (f"{{cast = #linalg.type_fn<cast_{sign}>}}" for sign in ("unsigned", "signed"))
    ops = [
        f"linalg.matmul <{unsigned}> {signed} {io('aa', 'a')} {{late}} -> {A}",
        f"linalg.matmul <{{{maps('m, n, k', 'k, m', 'k, n', 'm, n')}}}> {io('aa', 'a')} -> {A}",
        f"linalg.add <{{operandSegmentSizes = array<i32: 2, 1>}}> {io('aa', 'a')} -> {A}",
        f"linalg.transpose <{{}}> {{early}} {io('a', 'a')} permutation = [1, 0] {{late}}",
        f"linalg.map {{ arith.addf }} {{early}} {io('aa', 'a')} {{late}}",
        f"linalg.reduce {{ arith.addf }} <{{}}> {{early}} {io('a', 'v')} dimensions = [1]",
        generic(f"{{second}} {io('a', 'a')} attrs = {{third}}", "i, j", "i, j"),
        generic(f'<{{doc = "stated"}}> {io("a", "a")}', "i, j", "i, j"),
    ]
    assert_prints_as_upstream(function("\n".join(ops)))


@pytest.mark.parametrize(
    ("op", "words"),
    [
        (f"linalg.add <1> {io('aa', 'a')} -> {A}", "needs a dictionary for its properties"),
        (f"linalg.add <{{operandSegmentSizes = array<i32: 1, 2>}}> {io('aa', 'a')} -> {A}", "needs 2 inputs"),
        (f"linalg.add {{tag = 1}} {io('aa', 'a')} {{tag = 2}} -> {A}", "'tag' twice"),
        (generic(f"{{iterator_types = []}} {io('a', 'a')}", "i, j", "i, j"), "'iterator_types' twice"),
    ],
)
def test_faulty_properties_and_repeated_attributes(op, words):
    assert_rejected(function(op + " // here"), words)


def test_a_generic_op_with_no_operands_reads_back():
    text = "linalg.generic {indexing_maps = [], iterator_types = []} attrs =  {} {"
    assert text in str(parse(text + " linalg.yield }"))


def test_maps_follow_a_change_of_strides():
    image, kernel, output = values(*[ir.MemRefType((None,) * 3, ir.F32)] * 3)
    op = linalg.Conv1DNcwFcw([image, kernel], [output], dilations=[3])
    op.strides = [2]
    assert str(op.indexing_maps[0].results[2]) == "d2 * 2 + d4 * 3"


def test_effects_follow_what_the_payload_uses():
    a, b, c = values(*[ir.MemRefType((4, 4), ir.F32)] * 3)
    read, write = ir.Effect.READ, ir.Effect.WRITE
    assert linalg.Copy([a], [b]).effects() == [(read, a), (write, b)]
    assert linalg.Matmul([a, b], [c]).effects() == [(read, a), (read, b), (read, c), (write, c)]
    assert not only_op(f"linalg.copy {io('a', 'a')} -> {A}").effects()


def test_building_and_cloning():
    source, dest = values(ir.TensorType((4, 6), ir.F32), ir.TensorType((4,), ir.F32))
    indexing = [ir.AffineMap.identity(2), ir.AffineMap.projection(2, [0])]
    for op in (
        linalg.Generic([source], [dest], indexing, ["parallel", "reduction"]),
        linalg.Reduce([source], [dest], [1]),
    ):
        builder = ir.Builder(op.payload)
        builder.insert(linalg.Yield([builder.emit(arith.AddF(*op.payload.arguments))]))
        twin = op.clone()
        ir.verify(twin)
        assert (twin.inputs, twin.outputs, twin.result_types) == ((source,), (dest,), (dest.type,))
        assert (list(twin.indexing_maps), twin.loop_ranges) == (indexing, (4, 6))
