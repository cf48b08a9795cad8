extends: _quantitative101
data:
  splits:
    sample: samples/qp.jsonl
    sample_train: samples/qp_train.jsonl
  identity: [text]
prompt:
  instruction: >-
    A number in the text is hidden as [Num]. Give its magnitude: how many digits stand before its decimal point,
    0 if it is below one, and 7 for seven or more.
  template: &original "Text: {{ text }}\nMagnitude:"
  shorten: text
  demonstrations:
    template: *original
    rows:
      - {text: "Bond yields edge up [Num] percentage points after the auction", magnitude: "0"}
      - {text: "[Num] easy soups for a cold week", magnitude: "1"}
      - {text: "Town marks [Num] years since its bridge opened in 1974", magnitude: "2"}
      - {text: "Airliner with [Num] passengers lands safely after a bird strike", magnitude: "3"}
      - {text: "The best films of [Num], ranked", magnitude: "4"}
      - {text: "A sold-out crowd of [Num] watches the cup final", magnitude: "5"}
      - {text: "Median house price climbs to $[Num]", magnitude: "6"}
      - {text: "Carmaker says it sold [Num] vehicles worldwide last year", magnitude: "7"}
answer: {gold: "{{ magnitude }}", labels: [0, 1, 2, 3, 4, 5, 6, 7]}
main_metric: macro_f1
recipes:
  default: {epochs: 1, batch_size: 64, max_held_out: 2000, evaluations_per_epoch: 4}
  paper: {epochs: 50, learning_rate: 3e-5, batch_size: 30, dropout: true}
defaults_for:
  chat:
    prompt:
      answer_format: "Reply with only one of: 0, 1, 2, 3, 4, 5, 6, 7."
variants:
  instruction: {}
  demonstrations:
    prompt: {demonstrations: {k: 8}}
  digits:
    prompt: &digits {template: "Text: {{ text_digits }}\nMagnitude:", shorten: text_digits}
  digits_demonstrations:
    prompt: {<<: *digits, demonstrations: {k: 8}}
  cot:
    prompt:
      template: "Text: {{ text }}"
      answer_format: Reason step by step. End with "The answer is" and the magnitude, from 0 to 7.
      target: The answer is {{ gold }}
    answer: {marker: The answer is}
    generation: {max_new_tokens: 1024}
