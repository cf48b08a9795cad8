extends: _word_problems
description: Solve a grade-school word problem of several steps.
citation: Cobbe et al. 2021, Training Verifiers to Solve Math Word Problems, arXiv:2110.14168
data:
  licence: MIT
  splits:
    train:
      path: gsm8k/train.jsonl
      fingerprint: 658914b088ea9d13a4e1904609cb7fc0
      url: https://raw.githubusercontent.com/openai/grade-school-math/3101c7d5072418e28b9008a6636bde82a006892c/grade_school_math/data/train.jsonl
      git_blob: 7d97154b91aef28d01c3301741c81ce90039a4b1
    test:
      path: gsm8k/test.jsonl
      fingerprint: a11a8331b14bf6ed1c670e5a18b3771e
      url: https://raw.githubusercontent.com/openai/grade-school-math/3101c7d5072418e28b9008a6636bde82a006892c/grade_school_math/data/test.jsonl
      git_blob: e4c2ff4942b9a78bd74f04141224c11e28d12dc9
    sample: samples/gsm8k.jsonl
    sample_train: samples/gsm8k_train.jsonl
  fields: {question: question, solution: answer}
  identity: [question]
prompt:
  template: "Question: {{ question | trim }}\nAnswer:"
  # The substitution drops the notes for a calculator.
  target: "{{ solution.split('####')[0] | substitute('<<.*?>>', '') }}The answer is {{ gold }}"
  demonstrations:
    rows:
      - question: A baker fills 5 trays with 12 rolls each, and sells 47 rolls. How many rolls are left?
        solution: "The baker makes 5 * 12 = 60 rolls.\nThat leaves 60 - 47 = 13 rolls.\n#### 13"
      - question: Mia is 9. Her uncle is 4 times as old. How old will he be when Mia is 15?
        solution: "Her uncle is 9 * 4 = 36.\nMia is 15 in 15 - 9 = 6 years.\nHe will be 36 + 6 = 42.\n#### 42"
      - question: A ticket costs $16, and a child pays half. What do 2 adults and 3 children pay in all?
        solution: "A child pays 16 / 2 = $8.\nThe adults pay 2 * 16 = $32, and the children 3 * 8 = $24.\nIn all they pay 32 + 24 = $56.\n#### 56"
      - question: Of a school's 400 pupils, 30% walk. The rest fill buses of 40 seats. How many buses do they fill?
        solution: "400 * 0.3 = 120 pupils walk.\nSo 400 - 120 = 280 take a bus.\nThey fill 280 / 40 = 7 buses.\n#### 7"
answer:
  gold: "{{ solution.split('####')[-1] | replace(',', '') }}"
slices:
  steps: "{{ solution.count('\\n') }}"
