extends: _word_problems
description: Solve a short word problem that is worded to defeat shallow cues.
citation: Patel et al. 2021, Are NLP Models really able to Solve Simple Math Word Problems?, NAACL
data:
  licence: MIT
  splits:
    test:
      path: svamp/SVAMP.json
      fingerprint: 9a41066f2a576868d248c3f44ca1fb2f
      url: https://raw.githubusercontent.com/arkilpatel/SVAMP/689d7ccac74b9983a2ac7cc3b264f441b99e7c53/SVAMP.json
      git_blob: aad093525105c6331581d7082250b9c22578271e
    sample: samples/svamp.jsonl
    sample_train: samples/svamp_train.jsonl
  fields: {body: Body, question: Question, equation: Equation, answer: Answer, type: Type}
  identity: [body, question]
prompt:
  template: "Question: {{ body | trim }} {{ question | trim }}\nAnswer:"
  target: "{{ equation | substitute('[.]0(?![0-9])', '') }} = {{ gold }}. The answer is {{ gold }}"
  demonstrations:
    rows:
      - body: A bus had 28 passengers and 2 drivers. At a stop, 9 passengers got off.
        question: How many passengers are on the bus now?
        equation: 28 - 9
        answer: 19
      - body: Each bag holds 8 pears. If Tom has 96 pears and 15 apples
        question: How many bags of pears can he fill?
        equation: 96 / 8
        answer: 12
      - body: Ana ran 4 laps on Monday and 7 on Tuesday. A lap is 200 metres long.
        question: How many metres did she run?
        equation: ( 4 + 7 ) * 200
        answer: 2200
      - body: After Ben lost 13 marbles and 5 cards, he had 21 marbles left.
        question: How many marbles did he have at first?
        equation: 21 + 13
        answer: 34
answer:
  gold: "{{ answer | substitute('[.]0$', '') }}"
slices:
  # One row of the data misspells its type.
  type: "{{ type | replace('Divison', 'Division') }}"
