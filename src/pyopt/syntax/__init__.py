"""MLIR's text: the parser, the printer, and the directives that make up an op's custom syntax."""

from pyopt.syntax.directives import Directive
from pyopt.syntax.draft import Argument, Draft
from pyopt.syntax.files import parse, parse_file
from pyopt.syntax.lexemes import Name
from pyopt.syntax.parser import parse_attribute, parse_type
from pyopt.syntax.printer import Printer, PrintOptions, print_op
from pyopt.syntax.read_affine import Subscripts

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
