"""One-Shot Bufferize: analyse everything, insert the copies, then rewrite once."""

from __future__ import annotations

from collections import Counter
from itertools import filterfalse

from pyopt.bufferize.explain.explanations import is_explaining, name_of
from pyopt.bufferize.explain.obstacles import describe, describe_put_backs
from pyopt.bufferize.one_shot import annotations as marks
from pyopt.bufferize.one_shot.analysis.calls import callees_first, summarize, unknown_summary
from pyopt.bufferize.one_shot.analysis.decisions import Analysis
from pyopt.bufferize.one_shot.buffer_types import BufferTypes
from pyopt.bufferize.one_shot.context import Context
from pyopt.bufferize.one_shot.copies import insert_copies, plan_copies
from pyopt.bufferize.one_shot.crossings import resolve_crossings
from pyopt.bufferize.one_shot.interface import value_at
from pyopt.bufferize.one_shot.options import BufferizationOptions
from pyopt.bufferize.one_shot.rewrite import rewrite
from pyopt.bufferize.one_shot.rewriter import BufferRewriter
from pyopt.bufferize.one_shot.shared_outputs import redirect_foreign_reads
from pyopt.dialects import builtin, func
from pyopt.ir import Error, Op
from pyopt.ir.late import resolve
from pyopt.transforms.scf.parallel import serialize_tensor_reductions
from pyopt.transforms.tensor.indexed import decompose_indexed


class OneShotBufferize(BufferizationOptions, name="one-shot-bufferize"):
    """Replace tensors with buffers, copying only where a write would destroy something that is still needed."""

    def run(self, op: Op) -> None:
        if any(each.name == "ml_program.global" for region in op.regions for block in region for each in block):
            resolve("pyopt.bufferize.one_shot.globals:bufferize_globals")(op)
        if not self.test_analysis_only:
            decompose_indexed(op)
        serialize_tensor_reductions(op)
        redirect_foreign_reads(op)
        analyses = analyse(op, self)
        for analysis in analyses:
            self.statistics["num-tensor-in-place"] += len(analysis.facts.accesses) - len(analysis.obstacles)
            self.statistics["num-tensor-out-of-place"] += len(analysis.obstacles)
        if self.test_analysis_only:
            _annotate(analyses)
        else:
            _bufferize(op, analyses)


def _bufferize(root: Op, analyses: list[Analysis]) -> None:
    rewriter = BufferRewriter(BufferTypes(analyses[0].context))
    units = [analysis.root for analysis in analyses]
    while analyses:  # let go of each analysis as soon as it has served
        _insert_copies(analyses.pop(), rewriter)
    for unit in units:
        rewrite(unit, rewriter)
    resolve_crossings(root, rewriter.crossings)


def _insert_copies(analysis: Analysis, rewriter: BufferRewriter) -> None:
    """Make the copies, and tell the rewriter what it needs to know of the analysis."""
    rewriter.unread.update(filterfalse(analysis.facts.needs_contents, analysis.facts.accesses))
    if is_explaining():
        rewriter.put_backs.update(describe_put_backs(analysis))
    rewriter.types.stand_ins |= insert_copies(analysis)


def analyse(root: Op, options: BufferizationOptions) -> list[Analysis]:
    """Returns the decisions for each unit that is bufferized by itself. The IR is left as it is."""
    _check_options(root, options)
    context = Context(root, options)
    return _analyse_module(root, context) if options.bufferize_function_boundaries else [_analyse(root, context)]


def _check_options(root: Op, options: BufferizationOptions) -> None:
    faults = {
        "bufferize-function-boundaries needs the whole module, so it cannot be nested": (
            options.bufferize_function_boundaries and not isinstance(root, builtin.Module)
        ),
        "copy-before-write skips the analysis, so it cannot go with test-analysis-only": (
            options.copy_before_write and options.test_analysis_only
        ),
        "print-conflicts and dump-alias-sets need test-analysis-only": (
            (options.print_conflicts or options.dump_alias_sets) and not options.test_analysis_only
        ),
        "must-infer-memory-space and use-encoding-for-memory-space exclude each other": (
            options.must_infer_memory_space and options.use_encoding_for_memory_space
        ),
        "unknown-type-conversion cannot infer a layout": options.unknown_type_conversion == "infer-layout-map",
        "buffer-alignment must be a power of two": options.buffer_alignment & (options.buffer_alignment - 1),
    }
    for message, applies in faults.items():
        if applies:
            raise Error(f"one-shot-bufferize: {message}")


def _analyse_module(module: Op, context: Context) -> list[Analysis]:
    """Analyses each function, callees first, and then whatever else the module holds."""
    order = callees_first([op for op in module.regions[0].entry if isinstance(op, func.Func)], context)
    analyses: dict[func.Func, Analysis] = {}
    for function in (function for function, recursive in order.items() if not recursive):
        analysis = analyses[function] = _analyse(function, context)
        if function.is_external:
            context.summaries[function] = unknown_summary(function, read_only=False)
        elif not analysis.copy_before_write:
            context.summaries[function] = summarize(function, analysis)
    analyses |= _analyse_recursive([function for function, recursive in order.items() if recursive], context)
    return [*analyses.values(), _analyse(module, context)]


def _analyse_recursive(functions: list[func.Func], context: Context) -> dict[func.Func, Analysis]:
    """Under `precise-analysis`, supposes that the functions write no argument, and iterates to a fixed point."""
    summaries = context.summaries
    if context.options.precise_analysis:
        for function in functions:
            unknown = unknown_summary(function, context.makes_read_only_tensors)
            summaries[function] = unknown._replace(writes=frozenset())
    while True:
        analyses = {function: _analyse(function, context) for function in functions}
        before = dict(summaries)
        for function in (function for function in functions if function in before):
            writes = before[function].writes | summarize(function, analyses[function]).writes
            summaries[function] = before[function]._replace(writes=writes)
        if summaries == before:
            return analyses


def _analyse(root: Op, context: Context) -> Analysis:
    skip = isinstance(root, func.Func) and root.sym_name in context.options.no_analysis_func_filter
    analysis = Analysis(root, context, skip or context.options.copy_before_write)
    for use in analysis.obstacles:
        if analysis.facts.accesses[use].in_place:  # it must be in place, but cannot
            reason = describe(analysis, use)
            error = use[0].error(f"must use the buffer of {name_of(value_at(use))} itself, but {reason.because}")
            error.notes += reason.notes
            raise error
    for op in analysis.facts.order.post_order:
        if (op.regions or op.results) and (model := context.model(op)):
            model.check(op, analysis)
    return analysis


def _annotate(analyses: list[Analysis]) -> None:
    context, counts = analyses[0].context, Counter[str]()
    in_functions = context.options.bufferize_function_boundaries  # then MLIR marks nothing else
    for analysis in analyses:
        if is_explaining():
            plan_copies(analysis)
        if in_functions and analysis.root is context.root:
            continue
        marks.annotate_decisions(analysis)
        if isinstance(analysis.root, func.Func) and analysis.root in context.summaries:
            marks.annotate_summary(analysis.root, context.summaries[analysis.root])
        if context.options.print_conflicts:
            marks.annotate_conflicts(analysis, counts)
        if context.options.dump_alias_sets:
            marks.annotate_alias_sets(analysis)
