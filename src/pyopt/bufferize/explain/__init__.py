"""Says why each allocation and copy was made."""
