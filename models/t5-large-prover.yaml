description: T5-Large, fully fine-tuned as the prover of a proof system.
citation: Yang, Deng and Chen 2022, Generating Natural Language Proofs with Verifier-Guided Search
weights: google-t5/t5-large
parameters: 738_000_000
training_data: C4 and T5's supervised tasks
max_input_tokens: 1024
tuning: {method: full}
recipes:
  paper: &paper
    epochs: 500
    learning_rate: 1.0e-4
    warmup: 0.0952  # 1,000 of 10,500 steps
    batch_size: 64
    schedule: cosine
    max_grad_norm: 0.5
    dropout: true
    held_out: 0
  paper@entailmentbank_task2: &task2
    epochs: 600
    learning_rate: 5.0e-5
    warmup: 0.0794  # 1,000 of 12,600 steps
  default: *paper
  default@entailmentbank_task2: *task2
