kind: retriever
description: Contriever, ranking by cosine.
citation: Izacard et al. 2021, Unsupervised Dense Information Retrieval with Contrastive Learning
encoder: {weights: facebook/contriever, pooling: mean}
