prompt:
  instruction: Solve the problem step by step. End with "The answer is" and the number.
answer: {type: numeral, marker: The answer is}
generation: {max_new_tokens: 512}
metrics: [accuracy]
main_metric: accuracy
recipes:
  default: {}
defaults_for:
  base:
    prompt: {demonstrations: {k: 4}}
  chat:
    prompt:
      instruction: ""
      answer_format: Work it out step by step. End with "The answer is" and the number.
    generation: {max_new_tokens: 1024}
variant: cot
variants:
  cot: {}
  demonstrations:
    prompt: {demonstrations: {k: 4}}
  answer:
    prompt:
      instruction: Give the number that answers the question.
      target: "{{ gold }}"
    answer: {marker: null}
    generation: {max_new_tokens: 16}
    defaults_for:
      chat:
        prompt: {answer_format: "Reply with the number alone, without working."}
        generation: {max_new_tokens: 256}
