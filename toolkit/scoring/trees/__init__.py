"""Entailment trees as the official EntailmentBank scorer reads and compares them."""
