kind: retriever
description: The sentence-transformers model all-MiniLM-L6-v2, ranking by cosine.
citation: Reimers and Gurevych 2019, Sentence-BERT
encoder: {weights: sentence-transformers/all-MiniLM-L6-v2}
