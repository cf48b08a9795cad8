description: Flan-T5-XL, as published.
citation: Chung et al. 2022, Scaling Instruction-Finetuned Language Models
weights: google/flan-t5-xl
parameters: 2_850_000_000
training_data: C4, then the Flan collection
