"""How IR, explanations and reports show in a REPL and in a notebook."""

import re
from html import unescape

import pyopt
from pyopt import ir, report
from pyopt.bufferize import explain_copies

TEXT = """
func.func @f(%t: tensor<2xf32>, %x: f32, %i: index) -> (tensor<2xf32>, tensor<2xf32>) attributes {a = "<b>&"} {
  %u = tensor.insert %x into %t[%i] : tensor<2xf32>
  return %t, %u : tensor<2xf32>, tensor<2xf32>
}"""


def text_of(html):
    return unescape(re.sub("<.*?>", "", html))


def test_ops_and_blocks_show_their_ir():
    module, function, insert, _ = pyopt.parse(TEXT).walk()
    assert repr(module) == str(module).rstrip()
    assert repr(insert) == "%inserted = tensor.insert %arg1 into %arg0[%arg2] : tensor<2xf32>"
    assert repr(insert.block).startswith(f"^bb0(%arg0: tensor<2xf32>, %arg1: f32, %arg2: index):\n  {insert!r}\n")
    for node in (module, function, insert.block, module.contents, ir.Block([ir.F32])):
        assert text_of(node._repr_html_()) == repr(node)
    assert "%inserted</span>" in module._repr_html_()
    assert "<b>" not in module._repr_html_()


def test_what_is_large_is_cut_short():
    lines = [f"%c{n} = arith.constant dense<{list(range(n, n + 50))}> : tensor<50xi32>" for n in range(100)]
    shown = repr(pyopt.parse("\n".join(lines)))
    assert shown.endswith("and 62 more lines")
    assert "48, 49" not in shown


def test_broken_and_erased_ops_show():
    _, function, _, end = pyopt.parse(TEXT).walk()
    end.erase()
    assert "erased" in repr(end)
    assert "tensor.insert" in repr(function)
    assert "tensor.insert" in repr(function.body.entry)


def test_explanations_show_as_remarks():
    with explain_copies() as found:
        pyopt.PassManager.parse("bufferize-pipeline").run(pyopt.parse(TEXT))
    assert "remark: %t is copied" in repr(found)
    assert text_of(found._repr_html_()) == repr(found)


def test_a_report_shows_in_a_frame():
    module = pyopt.parse(TEXT)
    before, shown = str(module), report.show(module)
    (framed,) = re.fullmatch('<iframe [^<>]* srcdoc="([^"<>]*)"></iframe>', shown._repr_html_()).groups()
    assert unescape(framed).startswith(shown.html)
    assert "<b>conflict</b>" in shown.html
    assert str(module) == before
