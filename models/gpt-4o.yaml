extends: gpt-3.5-turbo
description: OpenAI's GPT-4o, the August 2024 snapshot.
model: gpt-4o-2024-08-06
price: {input: 2.5, output: 10}
