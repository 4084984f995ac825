"""What concerns a whole function: its calling convention, its name and its stack frame."""
