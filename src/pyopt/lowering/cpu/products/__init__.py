"""The kernels of contractions, convolutions included."""
