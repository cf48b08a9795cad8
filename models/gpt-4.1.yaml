extends: gpt-3.5-turbo
description: OpenAI's GPT-4.1, the April 2025 snapshot.
model: gpt-4.1-2025-04-14
price: {input: 2, output: 8}
