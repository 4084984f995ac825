"""What each op is: its fields, syntax, verifier and effects. A dialect is imported on first need."""
