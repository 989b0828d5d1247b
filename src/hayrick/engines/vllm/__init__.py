"""The `vllm` engine: Hayrick starts `vllm serve` from vLLM's own environment, and stops it."""
