"""A mistake in a plugin fails where it is defined, and not at first use."""

import subprocess
import sys

import pytest

import pyopt
from pyopt import ir, plugins
from pyopt.bufferize import MODELS
from pyopt.interpreter import EVALUATORS
from pyopt.ir.builtin.dialect_attributes import ATTRIBUTE_SYNTAX
from pyopt.ir.late import is_built_in
from pyopt.ir.registry import OP_CLASSES
from pyopt.ir.schema.plugin_checks import check_op_class
from pyopt.lowering import EXPANSIONS
from pyopt.manager.base import _PLUGIN_PASSES, all_passes, check_pass
from pyopt.syntax.formats.plugin_checks import check_attribute_class, check_format
from tests.support import EXAMPLES

PLUGIN = (
    (EXAMPLES / "custom_dialect.py").read_text().replace("toy.", "mistaken.")
    + """

from pyopt.interpreter import computes
from pyopt.manager import Pass, option
from pyopt.rewrite import FOLDERS


@computes(RunningSum)
def compute(source):
    return np.cumsum(source)


@FOLDERS.register(RunningSum)
def fold(op, constants):
    return None


class Handle(ir.DialectType, mnemonic="!mistaken.handle"):
    bank: int
    rule = '"<" INTEGER ">"'

    def print(self, spell):
        return f"<{self.bank}>"


class Tile(Pass, name="mistaken-tile"):
    size: int = option(default=4, help="")

    def run(self, op):
        pass
"""
)

OP, MODEL, TYPE, PASS = "class RunningSum(", "@MODELS", "class Handle", "class Tile"

MISTAKES = [
    ('    destination_field = "dest"\n', "", OP, "must set 'destination_field'"),
    ('field = "dest"', 'field = "result"', OP, "an operand field ('source', 'dest'), not 'result'"),
    ('field = "dest"', "field = dest", OP, "not the field itself"),
    ("ir.DestinationStyle, name", "ir.Branch, name", OP, "must set 'forwards'"),
    ("ir.DestinationStyle, name", "ir.RegionBranch, name", OP, "must define edges(self)"),
    ('"mistaken.running_sum"', '"running_sum"', OP, "like 'dialect.op'"),
    (', name="mistaken.running_sum"):', '):\n    name = "mistaken.running_sum"', OP, "goes beside the base"),
    ('running_sum"):', 'running_sum", traits=["Pure"]):', OP, "unlike 'Pure'"),
    ('running_sum"):', 'running_sum", traits=ir.traits.Pure):', OP, "must be in a list"),
    ("source = ir.Operand()", "source = ir.Operand", OP, "'source' lacks its parentheses"),
    ("source = ir.Operand()", "source = ir.Operand(ir.TensorType)", OP, "needs a type or a constraint"),
    ("source = ir.Operand()", 'source = ir.Operand(like="dst")', OP, "did you mean 'dest'?"),
    ("source = ir.Operand()", "source = ir.Operand(like=lambda: 1)", OP, "must take (op)"),
    ("source = ir.Operand()", 'source = ir.Operand(effects=["read"])', OP, "such as Effect.READ"),
    ("    destination_field", "    axis = ir.Property(int)\n    destination_field", OP, "'axis' needs a kind"),
    ("def verify(self)", "def verify(self, op)", OP, "RunningSum.verify must take (self)"),
    ('"$source `into`', '"$sorce `into`', OP, "did you mean '$source'?"),
    ("`into`", "into", OP, "`word` for a literal"),
    ("`into`", "`in to`", OP, "must be one word"),
    ("`into`", "`+=`", OP, "must be one word"),
    ("(`->` type($result)^)?", "`", OP, "never closed"),
    ('"$source `into`', '"`into`', OP, "$source is missing"),
    ("`into` $dest", "`into` $dest `,` $dest", OP, "$dest occurs more than once"),
    ('"$source', '"$result $source', OP, "$result is a result"),
    (" attr-dict", "", OP, "attr-dict is missing"),
    ("attr-dict", "attr_dict", OP, "did you mean 'attr-dict'?"),
    (" (`->` type($result)^)?", "", OP, "type($result) is missing"),
    ("type($result)^", "type($result)", OP, "exactly one anchor"),
    ("type($source)", "type($format)", OP, "$format is not an operand or a result"),
    ("attr-dict", "oilist(`fast`) attr-dict", OP, "needs a field"),
    ("attr-dict", "attr-dict attr-dict", OP, "ambiguous"),
    ("def evaluate(op, source,", "def evaluate(op, src,", "@evaluates", "takes 'src', which is no field"),
    ("@evaluates(RunningSum)", "@evaluates", "@evaluates", "needs the op in parentheses"),
    ("def compute(source)", "def compute(sorce)", "@computes", "did you mean 'source'?"),
    ("def compute(source)", "def compute(machine)", "@computes", "it may take source, dest, result, op"),
    ("@computes(RunningSum)", "@computes(arith.AddF)", "@computes", "a DestinationStyle op"),
    ("RunningSumModel(DestinationModel)", "RunningSumModel", MODEL, "a subclass of Model"),
    ("reads_destination(self, op, index)", "reads_destination(self, op)", MODEL, "must take (self, op, index)"),
    ("ir.DestinationStyle, name", "ir.Op, name", MODEL, "is for a DestinationStyle op"),
    ("def expand(op, emitter)", "def expand(op)", "@EXPANSIONS", "expand must take (op, rewriter)"),
    ("@EXPANSIONS.on(RunningSum)", "@EXPANSIONS.on", "@EXPANSIONS", "needs the op in parentheses"),
    ("def fold(op, constants)", "def fold(op)", "@FOLDERS", "must take (op, constants)"),
    ('"!mistaken.handle"', '"mistaken.handle"', TYPE, "like '!dialect.name'"),
    ("INTEGER", "INTEGR", TYPE, "did you mean 'INTEGER'?"),
    ("INTEGER", "number", TYPE, "malformed"),
    ("def print(self, spell)", "def print(self)", TYPE, "must take (self, spell)"),
    ("def print(self, spell)", "def show(self, spell)", TYPE, "must define print"),
    ("size: int =", "size =", PASS, "must be annotated as"),
    ("size: int =", "size: list[int] =", PASS, "must be annotated as"),
    ("default=4", 'default="4"', PASS, "takes int, not '4'"),
    ("def run(self, op)", "def apply(self, op)", PASS, "must define run(self, op)"),
    ("def run(self, op)", "def run(self)", PASS, "must take (self, op)"),
]


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Loads a plugin's text, and afterwards takes its definitions out of the tables."""
    monkeypatch.setattr(EXPANSIONS, "_patterns", list(EXPANSIONS))
    monkeypatch.setattr(plugins, "_FILES", [])

    def load(text):
        (tmp_path / "plugin.py").write_text(text)
        plugins.load_file(tmp_path / "plugin.py")

    yield load
    OP_CLASSES.pop("mistaken.running_sum", None)
    ATTRIBUTE_SYNTAX.pop("!mistaken.handle", None)
    _PLUGIN_PASSES.pop("mistaken-tile", None)


def test_the_plugin_loads_as_it_is(load):
    load(PLUGIN)
    op_class = ir.find_op_class("mistaken.running_sum")
    assert MODELS.get(op_class)
    assert EVALUATORS.get(op_class)


@pytest.mark.parametrize(("right", "wrong", "definition", "words"), MISTAKES, ids=[row[3] for row in MISTAKES])
def test_a_mistake_is_reported_at_its_definition(load, right, wrong, definition, words):
    assert PLUGIN.count(right) == 1
    text = PLUGIN.replace(right, wrong)
    with pytest.raises(pyopt.Error) as caught:
        load(text)
    assert words in caught.value.message
    assert text.splitlines()[caught.value.location.line - 1].startswith(definition)


def test_a_mistake_in_an_installed_plugin_is_reported_in_its_file(tmp_path):
    (tmp_path / "demo_plugin.py").write_text("from pyopt import ir\nclass A(ir.DestinationStyle, name='demo.a'): ...")
    (info := tmp_path / "demo-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: demo\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[pyopt.plugins]\ndemo = demo_plugin\n")
    command = [sys.executable, "-c", "from pyopt.cli.opt import main; main()"]
    done = subprocess.run(command, input="demo.a", capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 1
    assert "demo_plugin.py:2:1: error: the plugin 'demo' failed to load" in done.stderr


def test_a_field_may_be_like_another_that_is_given_itself():
    class Same(ir.Op):
        source = ir.Operand()
        result = ir.Result(like=source)

    assert Same(ir.Block([ir.F32]).arguments[0]).result.type is ir.F32


def test_built_in_definitions_pass_the_checks():
    for op_class in filter(is_built_in, ir.all_op_classes()):
        check_op_class(op_class)
        check_format(op_class)
    for syntax in ATTRIBUTE_SYNTAX.values():
        if isinstance(syntax, type) and is_built_in(syntax):
            check_attribute_class(syntax)
    for pass_class in filter(is_built_in, all_passes().values()):
        check_pass(pass_class, is_named=True)


def test_built_in_definitions_do_not_pay_for_the_checks():
    program = """
import pkgutil, sys, pyopt
for module in pkgutil.walk_packages(pyopt.__path__, "pyopt."):
    if module.name.split(".")[1] in ("dialects", "passes", "transforms", "bufferize", "lowering", "interpreter"):
        __import__(module.name)
sys.exit("pyopt.ir.schema.plugin_checks" in sys.modules)"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_one_file_of_a_package_says_to_load_the_folder(tmp_path):
    (path := tmp_path / "part.py").write_text("from . import other")
    with pytest.raises(pyopt.Error, match="load its folder"):
        plugins.load_file(path)
