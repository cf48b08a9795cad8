"""A decoding loop for causal transformers models that does shared work once."""
