"""The proof language, provers, the verifier and proof search."""
