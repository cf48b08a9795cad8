"""Predicting on Ray workers."""
