weights: tiny
dtype: float32
generation: {max_new_tokens: 4}
