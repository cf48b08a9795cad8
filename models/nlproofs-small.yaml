extends: nlproofs-small-stepwise
description: NLProofS at a size that trains on a CPU, with a Flan-T5-Small prover and a MiniLM verifier.
search:
  verifier: minilm-verifier
