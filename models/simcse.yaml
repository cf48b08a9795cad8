kind: retriever
description: Supervised SimCSE (BERT-base), ranking by cosine.
citation: Gao et al. 2021, SimCSE
encoder: {weights: princeton-nlp/sup-simcse-bert-base-uncased, pooling: pooler}
