kind: retriever
description: all-MiniLM-L6-v2, fine-tuned to find the leaves of proof trees, ranking by cosine.
encoder: {weights: sentence-transformers/all-MiniLM-L6-v2, pooling: mean}
recipes:
  default: {epochs: 3, learning_rate: 1.0e-4, batch_size: 32, held_out: 0}
