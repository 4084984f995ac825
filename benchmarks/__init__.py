"""Everything that docs/benchmarks.md claims, measured beside the peers that are installed."""

import os

# Idle BLAS threads spin, and would count as CPU time. A core type would hold OpenBLAS to an older processor's kernel.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ.pop("OPENBLAS_CORETYPE", None)
