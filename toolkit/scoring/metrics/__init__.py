"""The implementations that metrics/*.yaml name."""
