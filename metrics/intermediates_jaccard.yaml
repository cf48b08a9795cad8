description: Intermediates and Overall judged by word overlap. Needs no model; not comparable with published figures.
implementation: intermediates_jaccard
parameters:
  threshold: 0.5
