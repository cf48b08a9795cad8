kind: retriever
description: Okapi BM25 over stemmed content words.
citation: Robertson and Zaragoza 2009, The Probabilistic Relevance Framework
method: bm25
