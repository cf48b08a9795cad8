description: Fill the number into a news headline, copying or calculating it from the article.
citation: Huang et al. 2023, NumHG, arXiv:2309.01455
data:
  licence: CC BY-SA 4.0, as the paper announces. The news text is Newser's.
  default_split: dev
  splits:
    train:
      path: numhg/Train_Numerical_Reasoning.json
      url: https://raw.githubusercontent.com/clulab/numeval-2024/a8d7cc4160b32c7a8ddb9f75959d246e86ea00fd/data/Train_Numerical_Reasoning.json
      git_blob: e8d75e8a8544033f05086bc807a572aa03c03fe0
    dev:
      path: numhg/Dev_Numerical_Reasoning.json
      fingerprint: 60e7a6868bd957fdc72b9eca779936f5
      url: https://raw.githubusercontent.com/clulab/numeval-2024/a8d7cc4160b32c7a8ddb9f75959d246e86ea00fd/data/Dev_Numerical_Reasoning.json
      git_blob: da0f9a4e8b253d16aa4c003420bb95773d0e3ebb
    test:
      path: numhg/ANS-Test_Numerical_Reasoning.json
      hint: The labelled test set comes by registration, at https://sites.google.com/view/numeval/data.
    sample: samples/numhg_reasoning.jsonl
    sample_train: samples/numhg_reasoning_train.jsonl
  fields: {news: news, headline: masked headline, program: calculation, answer: ans}
  identity: [news]
prompt:
  template: |-
    Article: {{ news }}

    Headline: {{ headline | replace('____', '___') }}

    The missing number, in digits:
  instruction: Read the article and give the number that is missing from its headline.
  shorten: news
answer: {gold: "{{ answer }}", type: numeral}
generation: {max_new_tokens: 16}
metrics: [accuracy]
main_metric: accuracy
slices:
  operator: "{{ program | outer_operator }}"
perturbations:
  replace_number: {}
recipes:
  default: {epochs: 1, select: exact}
  paper: {epochs: 10, learning_rate: 5e-5, batch_size: 16, dropout: true}
defaults_for:
  chat:
    prompt:
      answer_format: Reply with the missing number alone.
    generation: {max_new_tokens: 256}
variant: answer
variants:
  answer: {}
  demonstrations:
    prompt: {demonstrations: {k: 3}}
  operator: &operator
    prompt: &program
      instruction: ""
      template: |-
        {{ news }}

        Headline: {{ headline }}

        Write the program that gives the number in the headline's blank, then "Answer:" and that number.
      target: "Program: {{ program | tidy_program }}; Answer: {{ gold }}"
    answer: {marker: "Answer:"}
    generation: {max_new_tokens: 128}
    recipes: &calculating
      # Only one row in seven calculates. With these weights, over a third of an epoch does.
      default: {row_weight: "{{ 1 if program | is_complex else 0.3 }}", held_out: 0}
    defaults_for: &working
      chat:
        prompt: {answer_format: ""}  # The template states the form.
        generation: {max_new_tokens: 1024}
  operator_calculator:
    <<: *operator
    trained_as: operator
    answer: {marker: "Answer:", calculator: true}
  cot: &cot
    prompt: &steps
      instruction: ""
      template: |-
        {{ news }}

        Headline: {{ headline }}

        Work out the number in the headline's blank step by step. End with "The answer is" and that number.
      target: "{{ program | steps(gold) }} The answer is {{ gold }}"
    answer: {marker: The answer is}
    generation: {max_new_tokens: 512}
    recipes: *calculating
    defaults_for: *working
  cot_calculator:
    <<: *cot
    trained_as: cot
    answer: {marker: The answer is, calculator: true}
  # The same prompts, with only the article's first sentence and those that have a number.
  answer_excerpt:
    prompt:
      template: |-
        Article: {{ news | number_sentences }}

        Headline: {{ headline | replace('____', '___') }}

        The missing number, in digits:
    recipes:
      default: {row_weight: "{{ 1 if program | is_complex else 0.5 }}", held_out: 0}
  operator_excerpt:
    <<: *operator
    prompt:
      <<: *program
      template: |-
        {{ news | number_sentences }}

        Headline: {{ headline }}

        Write the program that gives the number in the headline's blank, then "Answer:" and that number.
  cot_excerpt:
    <<: *cot
    prompt:
      <<: *steps
      template: |-
        {{ news | number_sentences }}

        Headline: {{ headline }}

        Work out the number in the headline's blank step by step. End with "The answer is" and that number.
