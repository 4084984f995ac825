"""Decides which operands are bufferized in place. It reads the IR and changes nothing."""
