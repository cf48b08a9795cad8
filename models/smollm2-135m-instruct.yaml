description: SmolLM2-135M-Instruct, a small chat model, as published.
citation: Allal et al. 2025, SmolLM2
weights: HuggingFaceTB/SmolLM2-135M-Instruct
revision: 12fd25f77366fa6b3b4b768ec3050bf629380bac
parameters: 135_000_000
training_data: Web text, code and mathematics, then chat data
