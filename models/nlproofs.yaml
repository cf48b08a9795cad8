extends: nlproofs-stepwise
description: NLProofS. T5-Large writes the greedy proof and searches, guided by a RoBERTa-Large verifier.
search:
  verifier: roberta-large-verifier
