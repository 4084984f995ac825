"""The graph of ops, values, blocks and regions, and the record of its edits."""
