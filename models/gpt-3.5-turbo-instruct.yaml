description: OpenAI's GPT-3.5 Turbo Instruct, on the completions endpoint.
kind: openai
model: gpt-3.5-turbo-instruct
endpoint: completions
price: {input: 1.5, output: 2}
training_data: Not disclosed. It may include the test data.
