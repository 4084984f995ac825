"""From kernels to the LLVM dialect and that of a vendor."""
