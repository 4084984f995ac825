"""The folders and identities of `complex`. Only those that are exact, so `(a - b) + b` stays."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects import complex as dialect
from pyopt.rewrite import Rules, match, variables
from pyopt.rewrite.folding import FOLDERS, Constants, Folded
from pyopt.transforms.canonical import CANONICAL_PATTERNS

create, re, im, neg, conj, bitcast = map(
    match, [dialect.Create, dialect.Re, dialect.Im, dialect.Neg, dialect.Conj, dialect.Bitcast]
)
x, _ = variables("x _")

CANONICAL_PATTERNS.extend(
    Rules(
        real_of_created=re(create(x, _)) >> x,
        imaginary_of_created=im(create(_, x)) >> x,
        create_from_own_parts=create(re(x), im(x)) >> x,
        complex_negate_twice=neg(neg(x)) >> x,
        conjugate_twice=conj(conj(x)) >> x,
        complex_bitcast_to_same=bitcast(x) >> x,
        complex_bitcast_back=bitcast(bitcast(x)) >> x,
    )
)


@FOLDERS.register(dialect.Re, dialect.Im)
def _fold_part(op: dialect.ToReal, constants: Constants) -> Folded:
    (whole,) = constants
    return whole.elements[isinstance(op, dialect.Im)] if isinstance(whole, ir.ArrayAttr) else None
