"""A decoding loop for T5, Flan-T5 and mT5 that gives the outputs of `generate`, sooner."""
