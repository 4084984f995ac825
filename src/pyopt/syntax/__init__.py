"""MLIR's text: the parser, the printer, and the directives that make up an op's custom syntax."""

from pyopt.syntax.formats.directives import Directive
from pyopt.syntax.formats.draft import Argument, Draft
from pyopt.syntax.parsing.builtin.affine import Subscripts
from pyopt.syntax.parsing.files import parse, parse_file
from pyopt.syntax.parsing.lexemes import Name
from pyopt.syntax.parsing.parser import parse_attribute, parse_type
from pyopt.syntax.printing.printer import Printer, PrintOptions, print_op

__all__ = [
    "Argument",
    "Directive",
    "Draft",
    "Name",
    "PrintOptions",
    "Printer",
    "Subscripts",
    "parse",
    "parse_attribute",
    "parse_file",
    "parse_type",
    "print_op",
]
