"""What every engine needs to call a program from Python, and to hold and print its numbers."""
