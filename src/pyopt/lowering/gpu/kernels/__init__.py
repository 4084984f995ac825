"""From parallel loops to `gpu.launch`, and from there to kernels."""
