kind: retriever
description: The sentence-transformers model all-mpnet-base-v2, ranking by cosine.
citation: Reimers and Gurevych 2019, Sentence-BERT
encoder: {weights: sentence-transformers/all-mpnet-base-v2}
