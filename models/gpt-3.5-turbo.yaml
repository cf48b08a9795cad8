description: OpenAI's GPT-3.5 Turbo, the January 2024 snapshot.
kind: openai
model: gpt-3.5-turbo-0125
generation: {max_new_tokens: 512}  # a chat model may explain before it answers
price: {input: 0.5, output: 1.5}
training_data: Not disclosed. It may include the test data.
