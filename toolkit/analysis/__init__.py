"""Comparing, gating and reporting on finished runs."""
