kind: verifier
description: RoBERTa-Large, fine-tuned to tell valid proof steps from pseudo-negatives.
citation: Yang, Deng and Chen 2022, Generating Natural Language Proofs with Verifier-Guided Search
weights: FacebookAI/roberta-large
positive_weight: 128
recipes:
  paper: &paper
    epochs: 50
    learning_rate: 1.0e-5
    warmup: 0.055  # 2,000 of 36,350 steps
    batch_size: 128
    schedule: cosine
    dropout: true
    held_out: 0
  paper@entailmentbank_task2: &task2
    warmup: 0.0688  # 2,500 steps
  default: *paper
  default@entailmentbank_task2: *task2
