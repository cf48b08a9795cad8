extends: _nlproofs
description: NLProofS with GPT-3.5 as the prover, for the greedy proof and for search.
citation: Bhattacharjee, Maheshwari and Siegel, Applying GPT-3 and Dense Embeddings to NLProofS
prover:
  model: gpt-3.5-turbo
  instruction: Given a hypothesis, numbered sentences and a partial proof, reply with the one step that comes next.
  demonstrations: {k: 8, select: fixed}
  generation: {max_new_tokens: 128, temperature: 1, num_return_sequences: 5}
search:
  verifier: roberta-large-verifier
