"""From structured ops to loops, and from loops to branches."""
