"""The evaluators of the built-in ops, a module a dialect. Each is imported when one of its ops is first run."""
