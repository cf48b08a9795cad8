"""Sentence encoders and retrieval strategies."""
