"""Recognizes kinds of structured op by their maps and payloads. Nothing here edits the IR."""
