"""The terminals and actions for types, attributes and locations."""
