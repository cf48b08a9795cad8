description: Flan-T5-Large, as published.
citation: Chung et al. 2022, Scaling Instruction-Finetuned Language Models
weights: google/flan-t5-large
revision: 0613663d0d48ea86ba8cb3d7a44f0f65dc596a2a
parameters: 783_000_000
training_data: C4, then the Flan collection
