"""Builders for the arithmetic, loops and views that transforms and lowerings emit."""
