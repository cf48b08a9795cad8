extends: _quantitative101
description: Choose between two answers to a question about quantities.
data:
  splits:
    train:
      path: quantitative101/QQA/QQA_train.json
      fingerprint: 5b056bb891367df5ea76200d80f46e17
      hub:
        <<: &pin {repository: NLPFin/Quantitative101, revision: ed1c0822c0deed90a44f9ee8fc20541c118902d7}
        file: QQA/QQA_train.json
    dev:
      path: quantitative101/QQA/QQA_dev.json
      fingerprint: fdd7ef73aafa017a669eb9ab019c77ed
      hub:
        <<: *pin
        file: QQA/QQA_dev.json
    test:
      path: quantitative101/QQA/QQA_test.json
      fingerprint: d5e5aa2bf5d73beaac41874bc3f57585
      hub:
        <<: *pin
        file: QQA/QQA_test.json
    sample: samples/qqa.jsonl
    sample_train: samples/qqa_train.jsonl
  fields: {question: question, question_digits: question_char, first: Option1, second: Option2, label: answer}
  identity: [question, first, second]
prompt:
  instruction: Compare the quantities in the question, and choose the right option.
  template: &original |-
    Question: {{ question | trim }}
    Option 1: {{ first | trim }}
    Option 2: {{ second | trim }}
    Answer:
  target: "{{ gold }}: {{ (first if gold == 'Option 1' else second) | trim }}"
  shorten: question
  demonstrations:
    template: *original
    rows:
      - question: A cart rolls 12 m on tiles and 3 m on a rug. Which surface has more friction?
        first: the tiles
        second: the rug
        label: Option 2
      - question: One lamp is 2 m away and an equal one 90 m away. Which looks brighter?
        first: the near lamp
        second: the far lamp
        label: Option 1
      - question: A bus goes 50 km an hour and a train 130. Which covers more ground in an hour?
        first: the bus
        second: the train
        label: Option 2
      - question: A crate weighs 80 kg and a basket 4 kg. Which is harder to push?
        first: the crate
        second: the basket
        label: Option 1
answer:
  gold: "{{ label }}"
  labels: [Option 1, Option 2]
  options: "[first, second]"
perturbations:
  swap_options: {options: [first, second], answer: label}
recipes:
  paper: {epochs: 25, learning_rate: 5e-7, batch_size: 30, dropout: true}
defaults_for:
  chat:
    prompt:
      answer_format: "Reply with only one of: Option 1, Option 2."
variants:
  instruction: {}
  demonstrations:
    prompt: {demonstrations: {k: 4}}
  digits:
    prompt: &digits
      template: |-
        Question: {{ question_digits | trim }}
        Option 1: {{ first | trim }}
        Option 2: {{ second | trim }}
        Answer:
      shorten: question_digits
  digits_demonstrations:
    prompt: {<<: *digits, demonstrations: {k: 4}}
  cot:
    prompt:
      template: |-
        Question: {{ question | trim }}
        Option 1: {{ first | trim }}
        Option 2: {{ second | trim }}
      answer_format: Reason step by step. End with "The answer is" and Option 1 or Option 2.
      target: The answer is {{ gold }}
    answer: {marker: The answer is}
    generation: {max_new_tokens: 1024}
