"""Shows IR in a REPL and in a notebook: large constants and long texts are cut short, which `str` never does."""

import re
from html import escape
from itertools import cycle

from pyopt import ir
from pyopt.ir.diagnostics import counted
from pyopt.syntax.printing.printer import PrintOptions, print_block, print_op

_OPTIONS = PrintOptions(local_scope=True, elide_elements_above=16)
_LINES_IN_REPL, _LINES_IN_NOTEBOOK = 40, 400

# The colours can be read on both light and dark pages.
_TOKENS = {
    r'"(?:[^"\\\n]|\\.)*"': "#2e9950",
    r"//.*": "#808890",
    r"%[\w$.#-]+": "#2f81d6",
    r"[@^][\w$.-]+": "#c9692c",
    r"[!#][\w$.]+|\b(?:tensor|memref|vector|complex|index|[su]?i\d+|b?f\d\w*)\b": "#1a9c9c",
    r"\b[a-z_]\w*(?:\.\w+)+|\b(?:module|return|call)\b": "#a560d8",
    r"\b\d[\w.]*": "#b08800",
}
_TOKEN = re.compile("|".join(f"({pattern})" for pattern in _TOKENS))


def as_text(node: ir.Op | ir.Block, most_lines: int = _LINES_IN_REPL) -> str:
    text = print_block(node, _OPTIONS) if isinstance(node, ir.Block) else print_op(node, _OPTIONS)
    lines = text.rstrip("\n").split("\n")
    if len(lines) > most_lines:
        lines[most_lines:] = [f"// ... and {counted(len(lines) - most_lines, 'more line')}"]
    return "\n".join(lines)


def as_html(node: ir.Op | ir.Block) -> str:
    parts = _TOKEN.split(as_text(node, _LINES_IN_NOTEBOOK))
    colours = [None, *_TOKENS.values()]  # `split` gives the text before a token, and then each group
    spans = (
        f'<span style="color:{colour}">{escape(part)}</span>' if colour else escape(part)
        for part, colour in zip(parts, cycle(colours))
        if part
    )
    return f"<pre>{''.join(spans)}</pre>"
