"""Evaluate reasoning in language models."""
