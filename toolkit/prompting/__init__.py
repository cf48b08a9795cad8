"""From examples to prompts, and from outputs back to answers."""
