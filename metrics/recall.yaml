description: The share of a proof's gold leaves among the first 25 retrieved facts, compared as normalised text.
implementation: recall
parameters:
  k: 25
names:
  recall_at_25: Recall@25
