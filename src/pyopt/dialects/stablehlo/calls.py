"""`stablehlo.custom_call`, and the bit generator: the specification leaves them open, and XLA settles them."""

from __future__ import annotations

import re

from pyopt import ir
from pyopt.dialects.common.inference import Inferred, Tensor, number_kind, tensor_of, width_of
from pyopt.dialects.stablehlo.attributes import BOOLEAN, IGNORED, RNG_ALGORITHM
from pyopt.dialects.stablehlo.products import TriangularSystem, square_shape
from pyopt.dialects.stablehlo.syntax import FUNCTIONAL
from pyopt.ir import Effect, Operand, Operands, OptionalProperty, Property, Result, Results, Shape, kinds

_TARGETS = re.compile(r"shape_assertion|lapack_[sdcz](potrf|trsm)_ffi")


class CustomCall(Inferred, name="stablehlo.custom_call"):
    """Any target is read. Those that run are shape assertions, and LAPACK's `potrf` and `trsm` as JAX calls them."""

    inputs = Operands()
    outputs = Results()
    target = Property(kinds.SymbolName(), key="call_target_name")
    has_side_effect = Property(BOOLEAN, default=False, stored=False)
    api_version = OptionalProperty(IGNORED)
    backend_config = OptionalProperty(IGNORED)
    called_computations = OptionalProperty(IGNORED)
    operand_layouts = OptionalProperty(IGNORED)
    output_operand_aliases = OptionalProperty(IGNORED)
    result_layouts = OptionalProperty(IGNORED)
    alike = ""
    format = f"$target `(` $inputs `)` {FUNCTIONAL}"

    @property
    def routine(self) -> str | None:
        """One of "shape_assertion", "potrf" and "trsm"; None for any other target."""
        found = _TARGETS.fullmatch(self.target)
        return found and (found[1] or found[0])

    @property
    def refusal(self) -> str:
        return (
            f"calls '{self.target}', which pyopt does not have; of XLA's library it has Cholesky and triangular solves"
        )

    @property
    def message(self) -> str:
        """Of a shape assertion. `{0}` stands for the first operand after the condition."""
        return str(getattr(self.attributes.get("error_message"), "value", "a shape assertion failed"))

    def option(self, key: str) -> str:
        """One of LAPACK's letters, such as the "L" of `uplo`."""
        config = self.attributes.get("mhlo.backend_config", self.backend_config)
        letter = config.entries.get(key) if isinstance(config, ir.DictionaryAttr) else None
        if not isinstance(letter, ir.IntegerAttr):
            raise self.error(f"needs the option '{key}' of {self.target}")
        return chr(letter.value % 128)

    @property
    def system(self) -> TriangularSystem:
        transpose = {"T": "TRANSPOSE", "C": "ADJOINT"}.get(self.option("trans_x"), "NO_TRANSPOSE")
        return TriangularSystem(
            self.option("side") == "L", self.option("uplo") == "L", self.option("diag") == "U", transpose
        )

    def effects(self) -> list[tuple[Effect, ir.Value | None]]:
        return [] if self.routine in ("potrf", "trsm") else [(Effect.UNKNOWN, None)]

    def verify(self) -> None:
        given = "".join(
            number_kind(type) if Tensor.accepts(type) else "?" for type in self.operand_types + self.result_types
        )
        if self.routine:
            wanted = {"potrf": "[fc]{2}i", "trsm": "[fc]{3}", "shape_assertion": "b[iu]*"}[self.routine]
            self.require(re.fullmatch(wanted, given) and self.inputs, f"has the wrong types for {self.target}")
            self.same_elements(*(each for each in self.operands + self.results if number_kind(each.type) in "fc"))
            super().verify()

    def infer(self, *shapes: Shape) -> list[Shape]:
        if self.routine == "potrf":
            return [square_shape(self, shapes[0]), shapes[0][:-2]]
        if self.routine == "trsm":
            self.check_length(2, operands=shapes)
            return [self.system.solution_shape(self, *shapes)]
        self.joined((), *shapes)
        return []


class RngBitGenerator(Inferred, name="stablehlo.rng_bit_generator"):
    """Philox-4x32-10, with XLA's layout of the state and the output. The state is a key and a counter."""

    initial_state = Operand(
        tensor_of("iu").where(
            "of 2 or 3 words of 64 bits", lambda type: type.shape in ((2,), (3,)) and width_of(type.element) == 64
        )
    )
    output_state = Result(like="initial_state", hint="output_state")
    output = Result(tensor_of("iu").where("with a static shape", lambda type: not type.dynamic_dims), hint="output")
    algorithm = Property(RNG_ALGORITHM, key="rng_algorithm")
    alike = ""
    format = f"$initial_state `,` `algorithm` `=` $algorithm {FUNCTIONAL}"

    def infer(self, state: Shape) -> list[Shape]:
        self.require(
            self.algorithm != "THREE_FRY", "with THREE_FRY is not supported; use PHILOX, or JAX's default keys"
        )
        self.require(width_of(self.output.type.element) <= 64, "gives integers of at most 64 bits")
        return [state, self.output.type.shape]
