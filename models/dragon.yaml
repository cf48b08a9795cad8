kind: retriever
description: DRAGON-RoBERTa's query and context encoders, ranking by cosine.
citation: Lin et al. 2023, How to Train Your DRAGON
encoder: {weights: facebook/dragon-roberta-query-encoder, pooling: first}
context_encoder:
  weights: facebook/dragon-roberta-context-encoder
  tokenizer: facebook/dragon-roberta-query-encoder
  pooling: first
