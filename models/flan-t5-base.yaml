description: Flan-T5-Base, as published.
citation: Chung et al. 2022, Scaling Instruction-Finetuned Language Models
weights: google/flan-t5-base
revision: 7bcac572ce56db69c1ea7c8af255c5d7c9672fc2
parameters: 248_000_000
training_data: C4, then the Flan collection
