format_version: 1
label: Bhattacharjee et al.
source: Roma Bhattacharjee, Arya Maheshwari and Zachary S. Siegel. Applying GPT-3 and Dense Embeddings to NLProofS.
tables:
  - table: Table 1
    split: test
    caveat: Printed as fractions of three digits. Only the retriever of Dalvi et al. was trained on EntailmentBank.
    columns: [entailmentbank_retrieval.recall_at_25]
    rows:
      Dalvi et al. retriever:  [71.9]
      SimCSE:                  [53.0]
      SimCSE, split:           [56.9]
      Contriever:              [57.0]
      Contriever, split:       [58.6]
      DRAGON-RoBERTa:          [60.3]
      DRAGON-RoBERTa, split:   [62.5]

  - table: Table 2
    split: test
    caveat: >-
      NLProofS trained on Task 2, given each retriever's facts in lower case. Five rows whose hypothesis
      repeats were scored against another row's gold proof.
    columns:
      - entailmentbank_task3.leaves_f1
      - entailmentbank_task3.leaves_all_correct
      - entailmentbank_task3.steps_f1
      - entailmentbank_task3.steps_all_correct
      - entailmentbank_task3.intermediates_f1
      - entailmentbank_task3.intermediates_all_correct
      - entailmentbank_task3.overall_all_correct
    rows:
      NLProofS + Dalvi et al. retriever:  [43.33, 8.82, 10.48, 6.76, 42.97, 16.76, 6.76]
      NLProofS + SimCSE:                  [34.66, 6.76, 8.17, 5.88, 36.72, 14.41, 5.88]
      NLProofS + SimCSE, split:           [37.15, 8.24, 9.86, 6.76, 37.95, 15.59, 6.76]
      NLProofS + DRAGON-RoBERTa:          [37.65, 7.65, 9.26, 6.47, 37.95, 14.12, 6.47]
      NLProofS + DRAGON-RoBERTa, split:   [40.15, 8.53, 10.02, 6.76, 40.59, 16.18, 6.76]
      NLProofS + Contriever:              [37.23, 7.94, 9.81, 6.47, 39.12, 16.47, 6.47]
      NLProofS + Contriever, split:       [37.22, 7.06, 9.18, 5.88, 38.44, 15.00, 5.88]

  - table: Table 3
    split: test subset
    caveat: >-
      The paper does not record which test rows it used. The percentages fit 60 rows, and those of the GPT-only
      system also fit 10. They cannot be set against results on the whole split.
    columns:
      - entailmentbank_task2.leaves_f1
      - entailmentbank_task2.leaves_all_correct
      - entailmentbank_task2.steps_f1
      - entailmentbank_task2.steps_all_correct
      - entailmentbank_task2.intermediates_f1
      - entailmentbank_task2.intermediates_all_correct
      - entailmentbank_task2.overall_all_correct
    rows:
      T5 greedy + T5 search:    [86.21, 50.00, 43.15, 35.00, 68.15, 41.67, 35.00]
      T5 greedy + GPT search:   [81.21, 46.67, 45.40, 36.67, 66.84, 43.33, 36.67]
      GPT greedy + GPT search:  [63.74, 20.00, 15.00, 10.00, 50.38, 10.00, 10.00]
