description: Flan-T5-Large, as published.
citation: Chung et al. 2022, Scaling Instruction-Finetuned Language Models
weights: google/flan-t5-large
parameters: 783_000_000
training_data: C4, then the Flan collection
