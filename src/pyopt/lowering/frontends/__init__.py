"""Lowers the dialects that frameworks export to `linalg`, `tensor` and `scf`, in destination-passing style."""
