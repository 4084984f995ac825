"""The lowering of complex arithmetic to arithmetic on its parts."""
