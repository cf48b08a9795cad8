"""Fine-tuning of text models, provers, verifiers and retrievers."""
