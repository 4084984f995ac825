"""Small passes that tidy a module, or describe it."""

from __future__ import annotations

import json
import sys
from collections import Counter
from typing import Any, cast

from pyopt import ir
from pyopt.ir import Op
from pyopt.ir.registry import dialect_of
from pyopt.ir.traits import SymbolScope
from pyopt.manager import Pass, option


class SymbolPrivatize(Pass, name="symbol-privatize"):
    """Make the symbols of the module private, so that `symbol-dce` may erase them."""

    exclude: tuple[str, ...] = option(default=(), help="The names of those that stay as they are.")

    def run(self, op: Op) -> None:
        if SymbolScope in op.traits:
            for each in op.regions[0].entry:
                if isinstance(each, ir.Symbol) and each.symbol not in (None, *self.exclude):
                    if "sym_visibility" in each.schema.properties:
                        cast("Any", each).sym_visibility = "private"
                    else:
                        each.attributes["sym_visibility"] = ir.StringAttr("private")


class StripDebugInfo(Pass, name="strip-debuginfo"):
    """Make the location of every op and block argument unknown."""

    def run(self, op: Op) -> None:
        for each in op.walk():
            each.location = ir.UNKNOWN
            for argument in (argument for region in each.regions for block in region for argument in block.arguments):
                argument.location = ir.UNKNOWN


class EraseSchedule(Pass, name="test-transform-dialect-erase-schedule"):
    """Erase the ops of the transform dialect, and the modules that held nothing else."""

    def run(self, op: Op) -> None:
        for each in [each for each in op.walk() if each is not op and dialect_of(each.name) == "transform"]:
            if not each.erased:
                block = each.block
                each.erase()
                if block.first is None and block.region.op is not op and SymbolScope in block.region.op.traits:
                    block.region.op.erase()


class PrintOpStats(Pass, name="print-op-stats"):
    """Print how many ops there are of each kind, on standard error."""

    json: bool = option(default=False, help="Print them as JSON.")

    def run(self, op: Op) -> None:
        counts = dict(sorted(Counter(each.name for each in op.walk()).items()))
        if self.json:
            print(json.dumps(counts, indent=2, separators=(",", " : ")), file=sys.stderr)
            return
        names = [name.partition(".") for name in counts]
        left, right = (max(len(name[at]) for name in names) for at in (0, 2))
        rows = [
            f"{a:>{left + 2}}{dot}{b:<{right}} , {n}" for (a, dot, b), n in zip(names, counts.values(), strict=True)
        ]
        print("Operations encountered:", "-" * 23, *rows, sep="\n", file=sys.stderr)
