"""`linalg.pack` and `linalg.unpack`, which move a tensor into and out of a tiled layout."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt import ir
from pyopt.dialects.arith import constant_integer
from pyopt.ir import MixedIndices, Operand, OptionalOperand, Property, Result, kinds
from pyopt.ir.constraints import RankedTensor
from pyopt.ir.diagnostics import counted
from pyopt.ir.schema.fields import static_part
from pyopt.ir.traits import NoEffects, NonLocalVerifier

_TILING = """(`outer_dims_perm` `=` $outer_dims_perm^)? `inner_dims_pos` `=` $inner_dims_pos
    `inner_tiles` `=` $inner_tiles `into` $dest attr-dict `:` type($source) `->` type($dest)"""


class Relayout(ir.DestinationStyle, traits=[NoEffects, NonLocalVerifier]):
    """Dimension `inner_dims_pos[i]` of the plain tensor is cut into tiles of size `inner_tiles[i]`.

    The packed tensor has the tile counts first, permuted by `outer_dims_perm` if that is not empty, then the tiles.
    """

    source = Operand(RankedTensor)
    dest = Operand(RankedTensor)
    inner_dims_pos = Property(kinds.IntegerArray())
    inner_tiles: MixedIndices
    outer_dims_perm: Property[tuple[int, ...]]
    destination_field = "dest"

    @property
    def plain_type(self) -> ir.TensorType:
        return (self.source if isinstance(self, Pack) else self.dest).type

    @property
    def packed_type(self) -> ir.TensorType:
        return (self.dest if isinstance(self, Pack) else self.source).type

    @property
    def outer_order(self) -> Sequence[int]:
        """For each outer dimension of the packed tensor, the plain dimension whose tiles it counts."""
        return self.outer_dims_perm or range(self.plain_type.rank)

    def verify(self) -> None:
        plain, packed, tiled, tiles = self.plain_type, self.packed_type, self.inner_dims_pos, self.inner_tiles
        if len(set(tiled)) != len(tiled) or not all(0 <= dim < plain.rank for dim in tiled):
            raise self.error(f"needs 'inner_dims_pos' to be distinct dimensions of {plain}, not {list(tiled)}")
        if sorted(self.outer_order) != list(range(plain.rank)):
            raise self.error(
                f"needs 'outer_dims_perm' to permute the dimensions of {plain}, not {list(self.outer_order)}"
            )
        if len(tiles) != len(tiled):
            raise self.error(f"tiles {counted(len(tiled), 'dimension')}, but has {counted(len(tiles), 'tile size')}")
        if 0 in map(constant_integer, tiles):
            raise self.error("cannot have a tile of size 0")
        sizes, counts = static_part(tiles), list(plain.shape)
        for dim, size in zip(tiled, sizes, strict=True):
            whole = plain.shape[dim]
            counts[dim] = None if whole is None or size is None else (whole + size - 1) // size
        shape = (*(counts[dim] for dim in self.outer_order), *sizes)
        if not ir.shapes_compatible(shape, packed.shape) or packed.shape[plain.rank :] != sizes:
            wanted = ", ".join("?" if size is None else str(size) for size in shape)
            raise self.error(f"needs the packed form of {plain} to have the shape [{wanted}], unlike {packed}")


class Pack(Relayout, name="linalg.pack"):
    """`padding_value` completes the tiles that reach past the end of `source`."""

    padding_value = OptionalOperand(like=lambda op: op.source.type.element)
    inner_tiles = MixedIndices("static_inner_tiles")
    outer_dims_perm = Property(kinds.IntegerArray(), default=(), stored=False)
    result = Result(like="dest", hint="pack")
    format = f"$source (`padding_value` `(` $padding_value^ `:` type($padding_value) `)`)? {_TILING}"

    def verify(self) -> None:
        super().verify()
        if self.padding_value is not None:
            return
        for dim, tile in zip(self.inner_dims_pos, self.inner_tiles, strict=True):
            whole = self.source.type.shape[dim]
            factor = constant_integer(tile) or self.dest.type.shape[self.outer_order.index(dim)]
            if whole is not None and factor and whole % factor:
                raise self.error(f"needs a padding value: tiles do not divide dimension {dim} of {self.source.type}")


class Unpack(Relayout, name="linalg.unpack"):
    """Drops the padding, which is whatever lies past the end of `dest`."""

    inner_tiles = MixedIndices("static_inner_tiles")
    outer_dims_perm = Property(kinds.IntegerArray(), default=(), stored=False)
    result = Result(like="dest", hint="unpack")
    format = f"$source {_TILING}"
