"""Translation validation: shows, for all inputs within bounds, that one program refines another."""
