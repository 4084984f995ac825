"""What several of these dialects lower to. A `Tensor` may hold unsigned integers, which scalar arithmetic casts."""
