extends: _nlproofs
description: A Flan-T5-Small prover that writes the whole proof at once.
prover:
  model: flan-t5-small-single-shot-prover
  format: single_shot
  generation: {max_new_tokens: 256}
