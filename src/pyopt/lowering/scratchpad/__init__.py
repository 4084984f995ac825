"""Runs structured ops tile by tile in a small, fast memory, which DMA fills and drains."""
