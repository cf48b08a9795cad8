extends: _quantitative101
data:
  splits:
    sample: samples/qnli.jsonl
    sample_train: samples/qnli_train.jsonl
  folds: 10
  fields:
    premise: statement1
    hypothesis: statement2
    premise_digits: statement1_char
    hypothesis_digits: statement2_char
    options: options
    label: answer
  identity: [premise, hypothesis]
prompt:
  instruction: Mind the quantities, and say how the hypothesis relates to the premise.
  template: &original |-
    Premise: {{ premise | trim }}
    Hypothesis: {{ hypothesis | trim }}
    Which relation holds?
    OPTIONS:
    {% for option in options.strip(' ?').lower().split(' or ') %}
    - {{ option }}
    {% endfor %}
    Relation:
  shorten: premise
  demonstrations:
    template: *original
    rows:
      - premise: The ferry carried 140 adults and 35 children.
        hypothesis: There were 175 passengers on the ferry.
        options: &all Entailment or contradiction or neutral?
        label: entailment
      - premise: The shop sold 18 bicycles in May.
        hypothesis: The shop sold more than 25 bicycles in May.
        options: *all
        label: contradiction
      - premise: At least 40 homes lost power in the storm.
        hypothesis: The storm cut the power to 55 homes.
        options: *all
        label: neutral
answer: {gold: "{{ label }}", labels: [entailment, contradiction, neutral]}
generation: {max_new_tokens: 20}
recipes:
  paper: {epochs: 30, learning_rate: 5e-7, batch_size: 10, dropout: true}
defaults_for:
  chat:
    prompt:
      answer_format: >-
        Start your reply with "The relation is" and one of:
        {{ options.strip(' ?').lower().split(' or ') | join(', ') }}.
    generation: {max_new_tokens: 256}
variants:
  instruction: {}
  demonstrations:
    prompt: {demonstrations: {k: 3}}
  digits:
    prompt: &digits
      template: |-
        Premise: {{ premise_digits | trim }}
        Hypothesis: {{ hypothesis_digits | trim }}
        Which relation holds?
        OPTIONS:
        {% for option in options.strip(' ?').lower().split(' or ') %}
        - {{ option }}
        {% endfor %}
        Relation:
      shorten: premise_digits
  digits_demonstrations:
    prompt: {<<: *digits, demonstrations: {k: 3}}
  cot:
    prompt:
      template: |-
        Premise: {{ premise | trim }}
        Hypothesis: {{ hypothesis | trim }}
      answer_format: >-
        Reason step by step. End with "The answer is" and one of:
        {{ options.strip(' ?').lower().split(' or ') | join(', ') }}.
      target: The answer is {{ gold }}
    answer: {marker: The answer is}
    generation: {max_new_tokens: 1024}
