extends: gpt-3.5-turbo
description: OpenAI's GPT-4o mini, the July 2024 snapshot.
model: gpt-4o-mini-2024-07-18
price: {input: 0.15, output: 0.6}
