"""What the transforms share: their error, their checks of legality, scratch buffers, and the base of their passes."""
