"""Predictions in other people's file formats."""
