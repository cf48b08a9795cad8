"""Proof systems: provers, the verifier, search, and their training."""
