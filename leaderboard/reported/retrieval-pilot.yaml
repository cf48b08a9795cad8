format_version: 1
label: Retrieval pilot
source: A pilot study for this toolkit, unpublished.
tables:
  - table: dev
    split: dev
    caveat: &caveat >-
      Its outputs were not kept. The weights of the combination were tuned on dev. The ceiling is no system:
      it is the share of the gold leaves that the corpus holds.
    columns: [entailmentbank_retrieval.recall_at_25, entailmentbank_retrieval.recall_ceiling]
    rows:
      BM25:                                 [60.9, null]
      all-mpnet-base-v2:                    [64.8, null]
      BM25 + mpnet + votes of neighbours:   [71.8, null]
      Official Task 3 contexts:             [78.0, null]
      Whole corpus (ceiling):               [null, 93.9]

  - table: test
    split: test
    caveat: *caveat
    columns: [entailmentbank_retrieval.recall_at_25, entailmentbank_retrieval.recall_ceiling]
    rows:
      BM25:                                 [60.1, null]
      all-mpnet-base-v2:                    [60.9, null]
      BM25 + mpnet + votes of neighbours:   [67.9, null]
      Official Task 3 contexts:             [72.0, null]
      Whole corpus (ceiling):               [null, 93.5]
