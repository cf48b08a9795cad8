extends: nlproofs
description: NLProofS with T5-Large for the greedy proof and GPT-6 Luna for search.
citation: Bhattacharjee, Maheshwari and Siegel, Applying GPT-3 and Dense Embeddings to NLProofS
search:
  prover:
    model: gpt-6-luna
    instruction: Given a hypothesis, numbered sentences and a partial proof, reply with the one step that comes next.
    demonstrations: {k: 8, select: fixed}
    generation: {max_new_tokens: 512, temperature: 1, num_return_sequences: 5}
