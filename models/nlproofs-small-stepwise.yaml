extends: _nlproofs
description: A Flan-T5-Small prover that writes one step at a time, without search.
prover:
  model: flan-t5-small-prover
  format: quoting
  generation: {max_new_tokens: 128, num_beams: 4, num_return_sequences: 4}
tasks:
  entailmentbank_task1: {use_every_sentence: true}
  entailmentbank_task2: {starts_from: entailmentbank_task1}
