"""Find, verify, compare and share stored scores."""
