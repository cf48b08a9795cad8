"""The store of trained weights, and what they were trained on."""
