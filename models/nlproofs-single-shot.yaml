extends: _nlproofs
description: A T5-Large prover that writes the whole proof at once.
prover:
  model: t5-large-prover
  format: single_shot
  generation: {max_new_tokens: 512, num_beams: 10}
