"""From examples to prompts."""
