"""The types, attributes and locations that every dialect shares."""
