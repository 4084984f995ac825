"""Draws the IR as a graph, in the language of Graphviz."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator

from pyopt.ir import Block, Op, Value
from pyopt.manager import Pass, option


class ViewOpGraph(Pass, name="view-op-graph"):
    """Write the ops and their uses to standard error, as a Graphviz graph. The IR stays as it is."""

    max_label_len: int = option(default=20, help="The most characters of an attribute or a type.")
    print_attrs: bool = option(default=True, help="Show the attributes of ops.")
    print_control_flow_edges: bool = option(default=False, help="Join each op to the next, by a dashed edge.")
    print_data_flow_edges: bool = option(default=True, help="Join each value to its users.")
    print_result_types: bool = option(default=True, help="Show the types of results.")

    def run(self, op: Op) -> None:
        names: dict[Op | Block | Value, str] = {}
        lines = ["digraph G {", *self._nodes(op, names)]
        for each in op.walk():
            sources = [value.op or value for value in each.operands] if self.print_data_flow_edges else []
            lines += [f"{names[source]} -> {names[each]};" for source in sources if source in names]
            if self.print_control_flow_edges and each is not op:
                followers = [each.next] if each.next else [block.first for block in each.successors]
                lines += [f"{names[each]} -> {names[it]} [style = dashed];" for it in followers if it]
        print(*lines, "}", sep="\n", file=sys.stderr)

    def _nodes(self, op: Op, names: dict[Op | Block | Value, str]) -> Iterator[str]:
        def name(item: Op | Block | Value) -> str:
            return names.setdefault(item, f"v{len(names)}")

        entries = {**op.properties, **op.attributes} if self.print_attrs else {}
        lines = [op.name, *(f"{key}: {self._short(value)}" for key, value in entries.items())]
        lines += [f"-> {self._short(type)}" for type in op.result_types if self.print_result_types]
        yield f"{name(op)} [shape = box, label = {_quoted(lines)}];"
        for block in (block for region in op.regions for block in region):
            yield f"subgraph cluster_{name(block)} {{ label = {_quoted([op.name])};"
            for argument in block.arguments:
                yield f"{name(argument)} [label = {_quoted([f'arg{argument.index}: {self._short(argument.type)}'])}];"
            for nested in block:
                yield from self._nodes(nested, names)
            yield "}"

    def _short(self, item: object) -> str:
        text = str(item)
        return text if len(text) <= self.max_label_len else f"{text[: self.max_label_len]}..."


def _quoted(lines: list[str]) -> str:
    return json.dumps("\n".join(lines), ensure_ascii=False)
