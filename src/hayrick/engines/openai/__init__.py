"""The `openai` engine: OpenAI, and any server that speaks its protocol."""
