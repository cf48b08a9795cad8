description: T5-Small, as published.
citation: Raffel et al. 2020, Exploring the Limits of Transfer Learning with a Unified Text-to-Text Transformer
weights: google-t5/t5-small
revision: df1b051c49625cf57a3d0d8d3863ed4d13564fe4
parameters: 61_000_000
training_data: C4 and T5's supervised tasks
