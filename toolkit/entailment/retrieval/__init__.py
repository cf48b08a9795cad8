"""Retrievers of facts, and their training."""
