import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

import pyopt
from pyopt.cli import opt
from pyopt.cli.command import invoke
from pyopt.ir.registry import OP_CLASSES
from pyopt.manager.base import _PLUGIN_PASSES
from pyopt.plugins import loaded_files

PLUGIN = '''
import logging
from pyopt import ir
from pyopt.manager import Pass, option

class Mark(Pass, name="demo-mark"):
    """Appends a word to an attribute.

    It shows the order of passes.
    """

    word: str = option(default="x", help="What to append.")

    def run(self, op):
        op.attributes["demo.marks"] = ir.StringAttr(op.attributes.get("demo.marks", ir.StringAttr("")).value + self.word)
        self.statistics["marks"] += 1
        logging.getLogger("pyopt.greedy-rewriter").debug("marked %s", op.name)

class Idle(Pass, name="demo-idle"):
    def run(self, op):
        pass

class Refuse(Pass, name="demo-refuse"):
    def run(self, op):
        raise op.error("is refused")

class Crash(Pass, name="demo-crash"):
    def run(self, op):
        if op.symbol == "bad":
            raise KeyError("oops")

class Misuse(Pass, name="demo-misuse"):
    def run(self, op):
        op.set_operands([1])

class Spoil(Pass, name="demo-spoil"):
    def run(self, op):
        next(inner for inner in op.walk() if inner.name == "func.return").erase()

class Nop(ir.Op, name="demo.nop"):
    format = "attr-dict"
'''
FUNCTION = "func.func @f(%x: i32) -> i32 {\n  %y = arith.addi %x, %x : i32\n  return %y : i32\n}\n"
PYOPT = [sys.executable, "-c", "from pyopt.cli.opt import main; main()"]


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs `pyopt` in this process, with the plugin loaded, on a text."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "plugin.py").write_text(PLUGIN)

    def run(*flags, text=FUNCTION):
        (tmp_path / "in.mlir").write_text(text)
        return Outcome(invoke(opt.command, ["--load", "plugin.py", "in.mlir", *flags]), *capsys.readouterr())

    yield run
    for table in (_PLUGIN_PASSES, OP_CLASSES):
        for name in [name for name in table if name.startswith("demo")]:
            del table[name]


def test_prints_the_module(run):
    assert run("--mlir-disable-threading") == (0, f"{pyopt.parse(FUNCTION)}\n", "")


def test_passes_and_pipelines_run_in_the_order_given(run):
    done = run("--demo-mark=word=a", "--pass-pipeline", "builtin.module(demo-mark{word=b})", "-demo-mark")
    assert 'demo.marks = "abx"' in done.out


@pytest.mark.parametrize(
    ("flag", "generic"),
    [("-mlir-print-op-generic", True), ("--mlir-print-op-generic=1", True), ("--mlir-print-op-generic=false", False)],
)
def test_switches_are_spelled_as_in_llvm(run, flag, generic):
    assert ('"arith.addi"' in run(flag).out) == generic


def test_printing_flags(run):
    text = '"a.b"() {d = dense<[1, 2, 3]> : tensor<3xi8>, m = affine_map<(i) -> (i)>} : () -> ()'
    flags = ["--mlir-print-local-scope", "--mlir-print-debuginfo", "--mlir-elide-elementsattrs-if-larger=2"]
    line = run("--allow-unregistered-dialect", *flags, text=text).out.splitlines()[1]
    assert line == (
        '  "a.b"() {d = dense_resource<__elided__> : tensor<3xi8>, m = affine_map<(d0) -> (d0)>} : () -> () loc("in.mlir":1:1)'
    )


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("--demo-makr", "did you mean '--demo-mark'?"),
        ("--split-input-fil", "did you mean '--split-input-file'?"),
        ("--demo-mark=wrod=a", "did you mean 'word'?"),
        ("--pass-pipeline=builtin.module(demo-idel)", "did you mean 'demo-idle'?"),
        ("--mlir-print-ir-after=demo-makr", "did you mean 'demo-mark'?"),
        ("--linalg-bufferize", "today's is '--one-shot-bufferize'"),
        ("--convert-memref-to-llvm", "today's is '--finalize-memref-to-llvm'"),
        ("--pass-pipeline=func-bufferize", "today's is 'one-shot-bufferize{bufferize-function-boundaries}'"),
        ("--convert-tosa-to-llvm", "'--convert-tosa-to-llvm'; --list-passes"),
        ("--debug-only=greedy-rewrite", "is not 'greedy-rewriter'"),
        ("--load=absent.py", "absent.py"),
        ("--mlir-timing=maybe", "maybe"),
        ("--pass-pipeline", "requires an argument"),
        ("second.mlir", "only one file is read, but 'in.mlir' and 'second.mlir' are given\n"),
        ("rules.py", "write --load rules.py"),
        ("--demo-mark word=a", "write --demo-mark=word=a"),
        ("--demo-idle --demo-mark --word=a", "write --demo-mark=word=a"),
        ("--demo-mark=word,other", "options are separated by spaces"),
        ("--explain-copies", "needs a pass"),
    ],
)
def test_wrong_usage(run, flag, words):
    done = run(*flag.split())
    assert (done.status, done.out) == (2, "")
    assert words in done.err


def test_a_fault_is_located(run):
    message = "in.mlir:2:19: error: %z is not defined here\n  %y = arith.addi %z, %x : i32\n                  ^\n"
    assert run(text=FUNCTION.replace("addi %x", "addi %z")) == (1, "", message)


def test_a_missing_input_is_named(capsys, tmp_path):
    assert invoke(opt.command, [str(tmp_path / "absent.mlir")]) == 1
    assert "absent.mlir': No such file" in capsys.readouterr().err


def test_output_is_replaced_only_on_success(run, tmp_path):
    target = tmp_path / "-out.mlir"
    target.write_text("old")
    assert run("-o", target.name, "--demo-refuse").status == 1
    assert target.read_text() == "old"
    assert run(f"-o={target.name}") == (0, "", "")
    assert target.read_text() == run().out
    assert not list(tmp_path.glob("*.tmp"))
    assert "cannot write 'absent/out.mlir'" in run("-o", "absent/out.mlir").err


def test_a_failed_part_prints_nothing_and_lines_count_from_the_top(run):
    done = run("--split-input-file", text="module @a {}\n// -----\nwrong\n// ----- the last\nmodule @c {}\n")
    assert (done.status, done.out) == (1, "module @a {\n}\n\n// -----\n// -----\nmodule @c {\n}\n\n")
    assert done.err.startswith("in.mlir:3:1: error")


def test_a_bug_names_its_pass_and_spares_the_other_parts(run):
    text = "module @bad {}\n// -----\nwrong\n// -----\nmodule @good {}"
    done = run("--split-input-file", "--demo-crash", text=text)
    assert done.status == 70
    assert "module @good" in done.out
    assert "KeyError: 'oops'" in done.err
    assert "in the pass 'demo-crash'" in done.err
    assert "Traceback" not in done.err
    assert "Traceback" in run("--demo-crash", "--traceback", text="module @bad {}").err


def test_invalid_output_is_a_bug_unless_verification_is_off(run):
    done = run("--demo-spoil", "--verify-diagnostics")
    assert done.status == 70
    assert "the pass 'demo-spoil' made invalid IR" in done.err
    done = run("--demo-spoil", "--verify-each=0")
    assert done.status == 0
    assert '"arith.addi"' in done.out


@pytest.mark.parametrize(
    ("comments", "fault"),
    [
        ("// expected-error @+1 {{defined twice}}", "unexpected note: first defined here"),
        ("// expected-note @-1 {{first}}\n// expected-error @+1 {{defined twice}}", ""),
        ("// expected-error @below {{twice}}\n// expected-note @above {{first}}", ""),
        ("// expected-note @above {{first}}\n// expected-error-re @+1 {{@{{[a-z]+}} is}}", ""),
        (
            "// expected-note @above {{first}}\n// expected-error @+1 {{thrice}}",
            'expected error "thrice" was not produced',
        ),
        ("// expected-note @above {{first}}\n// expected-error {{twice}}", "unexpected error: @f is defined twice"),
        ("// expected-error-re @+1 {{{{(}}}}", "not a regular expression"),
    ],
)
def test_verify_diagnostics(run, comments, fault):
    text = f"module {{}}\n// -----\nfunc.func private @f()\n{comments}\nfunc.func private @f()\n"
    done = run("--verify-diagnostics", "--split-input-file", text=text)
    assert done.status == bool(fault)
    assert fault in done.err if fault else not done.err


@pytest.mark.parametrize(
    ("flags", "headings"),
    [
        ("--mlir-print-ir-before-all", ["Before Idle (demo-idle)", "Before Mark (demo-mark)", "Before Refuse (demo-refuse)"]),
        ("--mlir-print-ir-after-all", ["After Idle (demo-idle)", "After Mark (demo-mark)", "After Refuse Failed (demo-refuse)"]),
        ("--mlir-print-ir-before=demo-mark --mlir-print-ir-after=demo-idle,demo-mark", ["After Idle (demo-idle)", "Before Mark (demo-mark)", "After Mark (demo-mark)"]),
        ("--mlir-print-ir-after-change", ["After Mark (demo-mark)", "After Refuse Failed (demo-refuse)"]),
        ("--mlir-print-ir-after-failure", ["After Refuse Failed (demo-refuse)"]),
    ],
)  # fmt: skip
def test_printing_between_passes(run, flags, headings):
    lines = run("--demo-idle", "--demo-mark", "--demo-refuse", *flags.split()).err.splitlines()
    assert [line for line in lines if "IR Dump" in line] == [f"// -----// IR Dump {h} //----- //" for h in headings]


def test_reports(run):
    pipeline = "builtin.module(func.func(demo-mark{word=y}),demo-mark)"
    done = run(f"--pass-pipeline={pipeline}", "--mlir-timing", "--mlir-pass-statistics", "--dump-pass-pipeline")
    assert done.err.startswith(f"{pipeline}\n")
    assert "demo-mark\n  (S) 2 marks\n" in done.err
    assert [line.split()[-1] for line in done.err.splitlines() if "%)" in line] == [
        "Parser",
        "demo-mark",
        "Output",
        "Rest",
        "Total",
    ]


def test_the_debug_log_lasts_for_one_run(run):
    assert run("--demo-mark", "--debug-only=greedy-rewriter").err == "marked builtin.module\n"
    assert run("--demo-mark").err == ""


def test_help_and_listings(run):
    assert len(run("--help").out.splitlines()) < 80
    assert "word=<str>" in run("--list-passes").out
    assert "It shows the order of passes." in run("--demo-mark", "--help").out
    assert "complex,demo,func" in run("--show-dialects").out
    assert run("--version").out == f"pyopt {pyopt.__version__}\n"


def test_a_plugin_defines_ops(run, tmp_path):
    assert run(text="demo.nop").out == "module {\n  demo.nop\n}\n\n"
    assert loaded_files()[-1] == str((tmp_path / "plugin.py").resolve())


def test_a_crash_within_pyopt_names_the_line_of_the_plugin_that_led_there(run):
    line = PLUGIN.splitlines().index("        op.set_operands([1])") + 1
    done = run("--demo-misuse")
    assert done.status == 70
    assert f"note: reached from run at {loaded_files()[-1]}:{line}\n" in done.err


@pytest.mark.parametrize(("code", "words"), [("\n1 / 0", "ZeroDivisionError"), ("\ndef", "SyntaxError")])
def test_a_broken_plugin_is_located(run, tmp_path, code, words):
    (tmp_path / "broken.py").write_text(code)
    done = run("--load=broken.py")
    assert done.status == 1
    assert f"broken.py:2:1: error: the plugin failed to load: {words}" in done.err


@pytest.mark.parametrize(("flags", "text"), [([], "demo.nop"), (["--demo-idle"], "")])
def test_an_installed_plugin_is_found_by_an_unknown_name(tmp_path, flags, text):
    (tmp_path / "demo_plugin.py").write_text(PLUGIN)
    (info := tmp_path / "demo-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: demo\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[pyopt.plugins]\ndemo = demo_plugin\n")
    done = subprocess.run([*PYOPT, *flags], input=text, capture_output=True, text=True, cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert text in done.stdout


def test_start_up_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", *PYOPT[1:]]
    done = subprocess.run(command, input=FUNCTION, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "pyopt.syntax" in imported
    assert not imported & {"numpy", "importlib.metadata", "pyopt.dialects.linalg", "pyopt.rewrite"}


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes")
@pytest.mark.parametrize("flags", [[], ["--help"]])
def test_a_closed_pipe_ends_quietly(flags):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*PYOPT, *flags], input=FUNCTION, stdout=writing, stderr=subprocess.PIPE, text=True)
    os.close(writing)
    assert (done.returncode, done.stderr) == (128 + signal.SIGPIPE, "")


def test_ctrl_c_ends_quietly_and_leaves_no_output(run, tmp_path, monkeypatch):
    def interrupt(manager, module):
        raise KeyboardInterrupt

    monkeypatch.setattr(pyopt.PassManager, "run", interrupt)
    assert run("-o", "out.mlir") == (130, "", "")
    assert not list(tmp_path.glob("out*"))


@pytest.mark.parametrize(
    ("flag", "module"), [("--mlir-print-ir-after-change", "manager.instrumentation"), ("--report=/dev/null", "report.record")]
)  # fmt: skip
def test_a_watcher_does_not_print_again_what_no_pass_has_edited(run, monkeypatch, flag, module):
    printed = []
    monkeypatch.setattr(f"pyopt.{module}.print_op", lambda op, options: printed.append(op) or str(op))
    assert run("--demo-idle", "--demo-idle", "--demo-idle", flag).status == 0
    assert len(printed) == 1


@pytest.mark.parametrize("flag", ["--one-shot-bufferize", "--bufferize-pipeline", "--cpu-pipeline"])
def test_a_pipeline_loads_nothing_that_only_runs_or_checks_programs(flag):
    command = [sys.executable, "-X", "importtime", *PYOPT[1:], "examples/mlp.mlir", flag]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "pyopt.dialects.linalg" in loaded
    assert not loaded & {
        "numpy",
        "llvmlite",
        "logging",
        *(f"pyopt.{name}" for name in ("checking", "interpreter", "report", "runtime")),
    }
