"""Numerals, calculation programs, chains of thought and the calculator."""
