"""Which buffers live on the device, and when they are copied."""
