description: mT5-Base, as published.
citation: 'Xue et al. 2021, mT5: A Massively Multilingual Pre-trained Text-to-Text Transformer'
weights: google/mt5-base
parameters: 582_000_000
training_data: mC4
