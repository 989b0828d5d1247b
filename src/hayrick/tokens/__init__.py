"""Pin and load tokenizers, count tokens, and cut texts."""
