description: Intermediates and Overall judged by word overlap. Needs no model; not comparable with published figures.
implementation: intermediates_jaccard
parameters:
  threshold: 0.5
names:
  intermediates_jaccard_f1: Intermediates F1 (Jaccard)
  intermediates_jaccard_all_correct: Intermediates AllCorrect (Jaccard)
  overall_jaccard_all_correct: Overall AllCorrect (Jaccard)
