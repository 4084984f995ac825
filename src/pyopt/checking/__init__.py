"""Checks that a pass has not changed what a program computes."""
