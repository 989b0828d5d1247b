"""Records, protocols and small helpers that every layer uses."""
