extends: _nlproofs
description: NLProofS with GPT-6 Luna as the prover, for the greedy proof and for search.
citation: Bhattacharjee, Maheshwari and Siegel, Applying GPT-3 and Dense Embeddings to NLProofS
prover:
  model: gpt-6-luna
  instruction: Given a hypothesis, numbered sentences and a partial proof, reply with the one step that comes next.
  demonstrations: {k: 8, select: fixed}
  generation: {max_new_tokens: 512, temperature: 1, num_return_sequences: 5}
search:
  verifier: roberta-large-verifier
