"""Run folders: their format, and how they are written and resumed."""
