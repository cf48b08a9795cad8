"""Text in, text out: the T5 engine, other transformers models and OpenAI-compatible servers."""
