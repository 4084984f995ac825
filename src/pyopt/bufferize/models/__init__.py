"""The bufferization model of each built-in op, a module a dialect. The modules with a leading underscore are shared."""
