"""Input at a limit works, and input past one is refused."""

import tracemalloc
from decimal import Decimal

import pytest

import pyopt
from pyopt.ir.limits import MAX_AFFINE_DEPTH, MAX_ATTRIBUTE_DEPTH, MAX_REGION_DEPTH
from pyopt.syntax import PrintOptions, parse_attribute, parse_type, print_op
from pyopt.syntax.printing.printer import print_chunks
from tests.support import assert_rejected, parse

MANY = 5000


def holding(attribute):
    return f'"a.b"() {{x = {attribute}}} : () -> ()'


def aliases(first, following, count):
    return f"#a0 = {first}\n" + "".join(f"#a{i + 1} = {following.format(f'#a{i}')}\n" for i in range(count))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("module {" * MANY, "regions may nest only"),
        *(
            (holding(opening * MANY), "may nest only")
            for opening in ("[", "{a =", "tuple<", "() -> (", "!llvm.array<1 x ")
        ),
        (holding("loc(" + '"a"(' * MANY), "may nest only"),
        (holding(f"affine_map<(i) -> ({'-' * MANY}i)>"), "affine expression may nest only"),
        (holding(f"tensor<{'1x' * MANY}f32>"), "rank"),
        (holding(f"tensor<{'9' * MANY}xf32>"), "2^63"),
        (holding(f"i{'9' * MANY}"), "16777215 bits"),
        (holding("9" * MANY), "digits"),
        (holding(f"0x{'F' * MANY} : i100000"), "digits"),
        (holding("dense<[1, 2]> : tensor<2xi16777215>"), "8192 bits"),
        (holding(f"dense<{'[' * MANY}1{']' * MANY}> : tensor<1xi8>"), "shape"),
        (holding("dense<[1, 2]> : tensor<1000000000000xi8>"), "shape"),
        (aliases("1", "[{0}]", 100), "nests more than"),
        (aliases('loc("a")', 'loc("b"({0}))', 1000), "nests more than"),
        (aliases("1", "[{0}, {0}]", 50), "characters long"),
    ],
    ids=lambda text: text[:36],
)
def test_past_a_limit(text, words):
    assert_rejected(text, words)


def test_at_all_limits_together():
    map = f"affine_map<(i)[s] -> (i{' floordiv s' * MAX_AFFINE_DEPTH})>"
    attribute = "[" * (MAX_ATTRIBUTE_DEPTH - 2) + map + "]" * (MAX_ATTRIBUTE_DEPTH - 2)
    inner = f"{holding(attribute)} loc(#a500)"
    module = parse(
        aliases('loc("a")', 'loc("b"({0}))', 500) + "module {" * MAX_REGION_DEPTH + inner + "}" * MAX_REGION_DEPTH
    )
    assert str(parse(print_op(module, PrintOptions(debug_info=True)))) == str(module.clone())
    assert print_op(module, PrintOptions(generic=True, debug_info=True, local_scope=True)).count('"b"(') == 500


def test_leading_zeros_do_not_count():
    assert parse_type(f"tensor<{'0' * 50}8xi{'0' * 50}8>") is parse_type("tensor<8xi8>")


def test_a_splat_stays_one_element():
    text = "dense<0.000000e+00> : tensor<1000000x1000000xf32>"
    assert (str(parse_attribute(text)), parse_attribute(text).data) == (text, bytes(4))


@pytest.mark.parametrize(
    "form",
    [
        '"a.b"() {{x = dense<"0x{0}"> : tensor<{1}xi8>}} : () -> ()',
        '"a.b"() {{x = dense_resource<w> : tensor<{1}xi8>}} : () -> () {{-# dialect_resources: {{builtin: {{w: "0x01000000{0}"}}}} #-}}',
    ],
    ids=["hex", "resource"],
)
def test_the_text_of_weights_is_never_copied(form):
    size = 16 << 20
    parse(form.format("0001", 2))  # builds the parsers
    text = form.format("0001" * (size // 2), size)
    tracemalloc.start()
    try:
        printed = sum(map(len, print_chunks(pyopt.parse(text, allow_unregistered=True))))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert printed > 2 * size
    assert peak < 1.6 * size


@pytest.mark.parametrize("literal", ["-1", f"0x{'7' * 2490}"], ids=["folded", "hexadecimal"])
def test_the_widest_integers_print_and_read_back(literal, capsys):
    module = pyopt.parse(f"""func.func @main() -> i20000 {{
      %x = arith.constant {literal} : i20000  %one = arith.constant 1 : i20000
      %half = arith.shrui %x, %one : i20000  vector.print %half : i20000  return %half : i20000
    }}""")
    pyopt.PassManager.parse("canonicalize").run(module)
    half = int(literal, 0) % 2**20000 // 2
    assert pyopt.run(pyopt.parse(str(module))) == half
    assert Decimal(capsys.readouterr().out) == half
