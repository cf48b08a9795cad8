description: Flan-T5-Small, as published.
citation: Chung et al. 2022, Scaling Instruction-Finetuned Language Models
weights: google/flan-t5-small
revision: 0fc9ddf78a1e988dac52e2dac162b0ede4fd74ab
parameters: 77_000_000
training_data: C4, then the Flan collection
