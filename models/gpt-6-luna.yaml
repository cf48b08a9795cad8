description: OpenAI's GPT-6 Luna. The name has no dated snapshot.
kind: openai
model: gpt-6-luna
reasoning: true
price: {input: 0.1, output: 0.5}
training_data: Not disclosed. It may include the test data.
