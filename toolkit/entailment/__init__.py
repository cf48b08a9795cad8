"""EntailmentBank: proofs, their scorer, provers, retrievers and file formats."""
