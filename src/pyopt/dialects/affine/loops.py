"""The ops of `affine` that have regions."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import Any

from pyopt import ir
from pyopt.dialects.affine.maps import (
    APPLICATION_RULE,
    SYMBOL_IDENTITY,
    AppliedMap,
    application_operands,
    print_application,
    verify_arity,
)
from pyopt.dialects.affine.validity import verify_inputs
from pyopt.dialects.common.control import (
    IfElse,
    ParallelNest,
    bind_inits,
    loop_block,
    print_inits,
    verify_arguments,
)
from pyopt.dialects.common.returns import Returning
from pyopt.dialects.memref import ATOMIC_KIND
from pyopt.ir import INDEX, AffineMap, Block, Body, Op, Operands, Property, Results, Type, Value, kinds
from pyopt.ir.diagnostics import counted, listed
from pyopt.ir.traits import AllocationScope, NonLocalVerifier, has_parent
from pyopt.syntax import Argument, Directive, Draft, Name, Printer

_IN_AFFINE_OP = has_parent("affine.for", "affine.if", "affine.parallel")


class Yield(Returning, name="affine.yield", traits=[_IN_AFFINE_OP]):
    def verify(self) -> None:
        parent = self.block.region.op
        if self.operand_types != parent.result_types:
            raise self.error(f"gives {listed(self.operand_types)}, but its op gives {listed(parent.result_types)}")


def _verify_applied(op: Op, function: AffineMap | ir.AffineSet, operands: Sequence[Value]) -> None:
    verify_arity(op, function, operands)
    verify_inputs(op, operands, function.num_dims)


class _ForHeader(Directive):
    """`%i = 0 to min #map(%j)[%n] step 2 iter_args(%x = %init) -> (f32)`."""

    rule = f"""
        variable "=" [word{{"max"}}] bound "to" [word{{"min"}}] bound ["step" integer] [carried]
        variable: VALUE unstated unstated [LOCATION] -> argument
        unstated: -> nothing
        bound: integer | VALUE | application
        carried: "iter_args" bindings "->" result_types
        {APPLICATION_RULE}
    """
    covers = ("lowerBoundMap", "upperBoundMap", "step")

    def parse(self, draft: Draft, *children: Any) -> None:
        variable, has_max, lower, has_min, upper, step, carried = children
        for side, keyword, written, bound in ("lower", "max", has_max, lower), ("upper", "min", has_min, upper):
            if isinstance(bound, int):
                map, operands = AppliedMap.of(bound).map, []
            elif isinstance(bound, Name):
                map, operands = SYMBOL_IDENTITY, [bound]
            else:
                map, operands = bound[0], application_operands(draft, bound)
            if isinstance(map, AffineMap) and len(map.results) > 1 and not written:
                raise draft.error(f"needs '{keyword}' before its {side} bound, since that has several results")
            draft.fields[f"{side}_map"], draft.fields[f"{side}_operands"] = map, operands
        draft.fields["step"] = 1 if step is None else step
        draft.arguments = [variable._replace(type=INDEX), *bind_inits(draft, *carried or ((), ()))]

    def print(self, printer: Printer, op: For) -> str:
        variable = printer.argument(op.induction_variable).replace(": index", "", 1)
        bounds = f"{self._bound(printer, op.lower, 'max')} to {self._bound(printer, op.upper, 'min')}"
        step = "" if op.step == 1 else f" step {op.step}"
        return f"{variable} = {bounds}{step}{print_inits(printer, 'iter_args', op.iter_args, op.inits)}"

    def _bound(self, printer: Printer, bound: AppliedMap, keyword: str) -> str:
        if bound.constant is not None and not bound.operands:
            return str(bound.constant)
        if bound.map is SYMBOL_IDENTITY:
            return printer.values(bound.operands)
        text = print_application(printer, *bound)
        return f"{keyword} {text}" if len(bound.map.results) > 1 else text


class For(ir.CountedLoop, name="affine.for", traits=[AllocationScope, NonLocalVerifier]):
    """Counts from the greatest result of `lower` while below the least result of `upper`."""

    lower_map = Property(kinds.AFFINE_MAP, key="lowerBoundMap")
    lower_operands = Operands(INDEX)
    upper_map = Property(kinds.AFFINE_MAP, key="upperBoundMap")
    upper_operands = Operands(INDEX)
    step = Property(kinds.Integer(INDEX, "that is not negative", lambda step: step >= 0))
    inits = Operands()
    body = Body("affine.yield", implicit=True)
    outputs = Results(like="inits")
    _header = _ForHeader()
    format = "$_header bare($body) attr-dict"

    @staticmethod
    def build(
        lower: AppliedMap | ir.MixedIndex, upper: AppliedMap | ir.MixedIndex, step: int = 1, inits: Sequence[Value] = ()
    ) -> For:
        lower, upper = (bound if isinstance(bound, AppliedMap) else AppliedMap.of(bound) for bound in (lower, upper))
        return For(*lower, *upper, step, inits, loop_block([INDEX], inits))

    @property
    def lower(self) -> AppliedMap:
        return AppliedMap(self.lower_map, self.lower_operands)

    @property
    def upper(self) -> AppliedMap:
        return AppliedMap(self.upper_map, self.upper_operands)

    def verify(self) -> None:
        verify_arguments(self, self.body_block, [INDEX, *self.result_types])
        for bound in self.lower, self.upper:
            if not bound.map.results:
                raise self.error(f"needs bounds with at least one result, unlike {bound.map}")
            _verify_applied(self, *bound)

    def inductions(self) -> Sequence[ir.Induction]:
        return [ir.Induction(self.induction_variable, self.lower.forms, self.upper.forms, ir.LinearForm(self.step))]


class _Condition(Directive):
    """`#set(%dims)[%symbols]`."""

    rule = f"application\n{APPLICATION_RULE}"
    covers = ("condition",)

    def parse(self, draft: Draft, *children: Any) -> None:
        draft.fields.update(condition=children[0][0], inputs=application_operands(draft, children[0]))

    def print(self, printer: Printer, op: If) -> str:
        return print_application(printer, op.condition, op.inputs)


class If(IfElse, name="affine.if", traits=[NonLocalVerifier]):
    """Runs its first region if the point `inputs` lies in the set `condition`."""

    condition = Property(kinds.Attr("an affine set", ir.AffineSet))
    inputs = Operands(INDEX)
    outputs = Results()
    then_region = Body("affine.yield", implicit=True)
    else_region = Body("affine.yield", implicit=True, may_be_empty=True)
    _condition = _Condition()
    format = "$_condition arrow-type($outputs) $then_region (`else` $else_region^)? attr-dict"

    @staticmethod
    def build(
        condition: ir.AffineSet, inputs: Sequence[Value], result_types: Sequence[Type] = (), *, with_else: bool = False
    ) -> If:
        """Make the op with empty blocks. An op with results always gets an `else` block."""
        return If(condition, inputs, result_types, Block(), Block() if with_else or result_types else None)

    def verify(self) -> None:
        super().verify()
        _verify_applied(self, self.condition, self.inputs)


class _GroupSizes(kinds.Kind[tuple[int, ...]]):
    """`dense<[2, 1]> : tensor<2xi32>`."""

    description = "a dense constant of i32"

    def accepts(self, attribute: ir.Attribute) -> bool:
        return isinstance(attribute, ir.DenseElementsAttr) and attribute.type.element is ir.I32

    def encode(self, value: Iterable[int]) -> ir.Attribute:
        sizes = [ir.IntegerAttr(size, ir.I32) for size in value]
        return ir.DenseElementsAttr.of(ir.TensorType((len(sizes),), ir.I32), sizes)

    def decode(self, attribute: ir.DenseElementsAttr) -> tuple[int, ...]:
        return tuple(attribute.words()) * ((attribute.type.size or 0) if attribute.is_splat else 1)


def _joined(bounds: Sequence[AppliedMap]) -> AppliedMap:
    """One map with the results of all, in which each value is one dimension or one symbol."""
    dims: dict[Value, ir.AffineExpr] = {}
    symbols: dict[Value, ir.AffineExpr] = {}
    results: list[ir.AffineExpr] = []
    for map, operands in bounds:
        new_dims = [dims.setdefault(value, ir.AffineDim(len(dims))) for value in operands[: map.num_dims]]
        new_symbols = [symbols.setdefault(value, ir.AffineSymbol(len(symbols))) for value in operands[map.num_dims :]]
        results += [result.substitute(new_dims, new_symbols) for result in map.results]
    return AppliedMap(AffineMap(len(dims), len(symbols), tuple(results)), (*dims, *symbols))


def _bound_fields(lower: Sequence[AppliedMap], upper: Sequence[AppliedMap]) -> dict[str, Any]:
    (lower_map, lower_operands), (upper_map, upper_operands) = _joined(lower), _joined(upper)
    return {
        "lower_map": lower_map,
        "lower_groups": [len(bound.map.results) for bound in lower],
        "upper_map": upper_map,
        "upper_groups": [len(bound.map.results) for bound in upper],
        "map_operands": lower_operands + upper_operands,
    }


def _split(map: AffineMap, groups: Sequence[int], operands: tuple[Value, ...]) -> list[AppliedMap]:
    spans = pairwise(accumulate(groups, initial=0))
    return [AppliedMap(map.replace(results=map.results[start:end]), operands) for start, end in spans]


class _ParallelHeader(Directive):
    """`(%i, %j) = (0, max(%a, 1)) to (8, min(%b, 9)) step (1, 2) reduce ("addf") -> (f32)`."""

    rule = """
        "(" items{VALUE} ")" "=" bounds{"max"} "to" bounds{"min"} [steps] [reductions] arrow_types
        bounds{keyword}: "(" items{bound{keyword}} ")"
        bound{keyword}: keyword "(" subscripts ")" | lone_subscript
        lone_subscript: lone_expression -> subscripts
        lone_expression: affine_sum{affine_value} -> first_item
        steps: "step" "(" subscripts ")"
        reductions: "reduce" "(" list{STRING} ")"
    """
    covers = ("lowerBoundsMap", "lowerBoundsGroups", "upperBoundsMap", "upperBoundsGroups", "steps", "reductions")

    def parse(self, draft: Draft, *children: Any) -> None:
        variables, *sides, steps, reductions, types = children
        lower, upper = ([AppliedMap(map, tuple(draft.resolve(names, INDEX))) for map, names in s] for s in sides)
        draft.fields.update(_bound_fields(lower, upper))
        draft.fields["steps"] = [1] * len(variables) if steps is None else self._steps(draft, steps.map)
        draft.fields["reductions"] = [ATOMIC_KIND.encode(kind) for kind in reductions or ()]
        draft.types["outputs"] = types
        draft.arguments = [Argument(name, INDEX) for name in variables]

    def print(self, printer: Printer, op: Parallel) -> str:
        lower, upper = self._bounds(printer, op.lower, "max"), self._bounds(printer, op.upper, "min")
        text = f"({printer.values(op.induction_variables)}) = ({lower}) to ({upper})"
        if any(step != 1 for step in op.steps):
            text += f" step ({printer.mixed(op.steps)})"
        if op.results:
            reductions = ", ".join(f'"{kind}"' for kind in op.reductions)
            text += f" reduce ({reductions}) -> ({printer.types(op.result_types)})"
        return text

    def _steps(self, draft: Draft, map: AffineMap) -> list[int]:
        steps = [result.value for result in map.results if isinstance(result, ir.AffineConstant)]
        if len(steps) != len(map.results):
            raise draft.error("needs steps that are constants")
        return steps

    def _bounds(self, printer: Printer, bounds: Sequence[AppliedMap], keyword: str) -> str:
        texts = [(printer.subscripts(*bound), len(bound.map.results)) for bound in bounds]
        return ", ".join(text if count == 1 else f"{keyword}({text})" for text, count in texts)


def _reduces(kind: str, type: Type) -> bool:
    """The last letter of a kind says what it combines: floats, any integers, or signed or unsigned ones."""
    if isinstance(type, ir.IntegerType):
        return kind == "assign" or kind[-1] in ("i", type.sign)
    return kind == "assign" or (kind[-1] == "f" and isinstance(type, ir.FloatType))


class Parallel(ParallelNest, name="affine.parallel", traits=[NonLocalVerifier]):
    """Each result is what the iterations yield, combined as its entry in `reductions` says.

    The bounds of all loops are the results of two maps; `lower` and `upper` give them loop by loop.
    """

    lower_map = Property(kinds.AFFINE_MAP, key="lowerBoundsMap")
    lower_groups = Property(_GroupSizes(), key="lowerBoundsGroups")
    upper_map = Property(kinds.AFFINE_MAP, key="upperBoundsMap")
    upper_groups = Property(_GroupSizes(), key="upperBoundsGroups")
    map_operands = Operands(INDEX)
    steps = Property(kinds.ArrayOf(kinds.Integer()))
    reductions = Property(kinds.ArrayOf(ATOMIC_KIND))
    body = Body("affine.yield", implicit=True)
    outputs = Results()
    _header = _ParallelHeader()
    format = "$_header bare($body) attr-dict"

    @staticmethod
    def build(
        lower: Sequence[AppliedMap],
        upper: Sequence[AppliedMap],
        steps: Sequence[int],
        reductions: Sequence[str] = (),
        result_types: Sequence[Type] = (),
    ) -> Parallel:
        body = loop_block([INDEX] * len(steps))
        bounds = _bound_fields(lower, upper)
        return Parallel(**bounds, steps=steps, reductions=reductions, body=body, outputs=result_types)

    @property
    def rank(self) -> int:
        return len(self.steps)

    @property
    def lower(self) -> list[AppliedMap]:
        """For each loop, a map whose greatest result is its start."""
        return _split(self.lower_map, self.lower_groups, self.map_operands[: self.lower_map.num_inputs])

    @property
    def upper(self) -> list[AppliedMap]:
        """For each loop, a map whose least result is its end."""
        return _split(self.upper_map, self.upper_groups, self.map_operands[self.lower_map.num_inputs :])

    def verify(self) -> None:
        verify_arguments(self, self.body_block, [INDEX] * self.rank)
        split = self.lower_map.num_inputs
        self._verify_bounds("lower", self.lower_map, self.lower_groups, self.map_operands[:split])
        self._verify_bounds("upper", self.upper_map, self.upper_groups, self.map_operands[split:])
        if len(self.reductions) != len(self.results):
            reductions = counted(len(self.reductions), "reduction")
            raise self.error(f"has {counted(len(self.results), 'result')}, but {reductions}")
        for kind, type in zip(self.reductions, self.result_types, strict=True):
            if not _reduces(kind, type):
                raise self.error(f'cannot reduce {type} with "{kind}"')

    def _verify_bounds(self, side: str, map: AffineMap, groups: Sequence[int], operands: Sequence[Value]) -> None:
        if len(groups) != self.rank:
            raise self.error(f"has {counted(self.rank, 'loop')}, but {counted(len(groups), f'{side} bound')}")
        if 0 in groups or sum(groups) != len(map.results):
            raise self.error(f"cannot split the results of {map} into {side} bounds of sizes {list(groups)}")
        _verify_applied(self, map, operands)

    def inductions(self) -> Sequence[ir.Induction]:
        loops = zip(self.induction_variables, self.lower, self.upper, self.steps, strict=True)
        return [
            ir.Induction(variable, low.forms, high.forms, ir.LinearForm(step)) for variable, low, high, step in loops
        ]
