"""The built-in passes. Each is a thin class with typed options, and imports its implementation only when it runs."""

__all__: list[str] = []
