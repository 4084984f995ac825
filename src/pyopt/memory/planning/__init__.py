"""Static memory planning: gives each temporary an offset in an arena."""
