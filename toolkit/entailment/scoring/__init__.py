"""The official scorer of proofs, and recall of facts."""
