extends: _nlproofs
description: A T5-Large prover that writes one step at a time, without search.
prover:
  model: t5-large-prover
  generation: {max_new_tokens: 64, num_beams: 10, num_return_sequences: 10}
