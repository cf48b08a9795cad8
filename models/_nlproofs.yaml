kind: proof_system
citation: Yang, Deng and Chen 2022, Generating Natural Language Proofs with Verifier-Guided Search
tasks:
  entailmentbank_task3: {trained_on: entailmentbank_task2}
