"""What the transforms share: checks of arguments and of legality, scratch buffers, and the base of their passes."""
