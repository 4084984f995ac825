"""The options that the CPU passes and their pipeline share."""

from __future__ import annotations

from pyopt.manager import option
from pyopt.target import TargetName
from pyopt.transforms.linalg.selection import Reordering


class Targeted(Reordering):
    target: TargetName = option(default="host", help="The processor whose vector registers the code is shaped for.")
    reassociate: bool = option(default=True, help="Let sums and products of floats be regrouped, and use FMA in them.")
