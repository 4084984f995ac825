"""The lowerings of `vector` above the LLVM dialect: to simpler vector ops, and to loops."""
