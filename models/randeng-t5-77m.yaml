description: Randeng-T5-77M, as published.
citation: 'Wang et al. 2022, Fengshenbang 1.0: Being the Foundation of Chinese Cognitive Intelligence'
weights: IDEA-CCNL/Randeng-T5-77M
parameters: 77_000_000
training_data: mC4, then a Chinese corpus
