"""Causal models on a vLLM server that the toolkit starts and stops."""
