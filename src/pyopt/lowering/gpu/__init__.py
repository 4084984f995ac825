"""From parallel loops and contractions to kernels, and from kernels to the dialects of LLVM and a vendor."""
