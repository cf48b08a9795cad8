description: Write a news article's headline, with the right number in it.
citation: Huang et al. 2023, NumHG, arXiv:2309.01455
data:
  licence: CC BY-SA 4.0, as the paper announces. The news text is Newser's.
  default_split: dev
  splits:
    train:
      path: numhg/Train_Headline_Generation.json
      url: https://raw.githubusercontent.com/clulab/numeval-2024/a8d7cc4160b32c7a8ddb9f75959d246e86ea00fd/data/Train_Headline_Generation.json
      git_blob: dc36de4395576584c63e3620e3d13ac1d0805816
    dev:
      path: numhg/Dev_Headline_Generation.json
      fingerprint: b55971b236fc1e4728744d33fe3002e4
      url: https://raw.githubusercontent.com/clulab/numeval-2024/a8d7cc4160b32c7a8ddb9f75959d246e86ea00fd/data/Dev_Headline_Generation.json
      git_blob: ccb4d1e575605b080f4c052f37228b2b6fd7c7d6
    test:
      path: numhg/ANS-Test_Headline_Generation.json
      hint: The labelled test set comes by registration, at https://sites.google.com/view/numeval/data.
    sample: samples/numhg_headline.jsonl
    sample_train: samples/numhg_headline_train.jsonl
  fields: {news: news, headline: headline}
  identity: [news]
  join: {task: numhg_reasoning, key: news, fields: {numerals: answer, programs: program}}
prompt:
  # The substitution drops the date stamp: the article's first stretch in parentheses.
  template: |-
    Article: {{ news | substitute('[(][^)]*[)]', '', 1) | trim }}
    Headline:
  instruction: Write a short headline for the news article. Put its key number in the headline.
  shorten: news
answer: {gold: "{{ headline }}"}
generation: {max_new_tokens: 63, num_beams: 5, stop: ["\nArticle:"]}
metrics: [numerals, rouge, bertscore, moverscore]
main_metric: rouge1
slices:
  operator: "{{ programs | map('outer_operator') | unique | sort | join(' + ') }}"
perturbations:
  replace_number: {answer: numerals, program: programs}
recipes:
  default: {epochs: 2}
  paper: {epochs: 10, learning_rate: 5e-5, batch_size: 16, dropout: true}
defaults_for:
  base:
    generation: {stop: ["\n"]}
  chat:
    prompt:
      # The cue comes last. A small model takes whatever follows it for the headline, and repeats that.
      template: "Article: {{ news | substitute('[(][^)]*[)]', '', 1) | trim }}"
      answer_format: |-
        Write one short headline for this article. Reply with the headline alone.
        Headline:
    generation: {max_new_tokens: 256, num_beams: 1, stop: []}
variant: instruction
variants:
  instruction: {}
  direct:
    prompt:
      template: "{{ news | substitute('[(][^)]*[)]', '', 1) }}"
      instruction: ""
  truncated:
    prompt: {max_tokens: 512}
  similar:
    prompt:
      demonstrations: {k: 1, select: similar, by: news}
  # Only the article's first sentence and those that have a number.
  excerpt:
    prompt: &excerpt
      template: |-
        Article: {{ news | substitute('[(][^)]*[)]', '', 1) | trim | number_sentences }}
        Headline:
    defaults_for: &excerpt_without_cue
      chat:
        prompt:
          template: "Article: {{ news | substitute('[(][^)]*[)]', '', 1) | trim | number_sentences }}"
  similar_excerpt:
    prompt:
      <<: *excerpt
      demonstrations:
        k: 1
        select: similar
        encoder: sentence-transformers/all-MiniLM-L6-v2
        by: news | truncate(300)
        template: |-
          Article: {{ news | substitute('[(][^)]*[)]', '', 1) | trim | truncate(200) }}
          Headline:
    defaults_for: *excerpt_without_cue
  demonstrations:
    prompt: {demonstrations: {k: 3}}
  cot:
    prompt:
      template: "Article: {{ news | substitute('[(][^)]*[)]', '', 1) | trim }}"
      answer_format: Work out the key number step by step. End with a line of "Headline:" and the headline.
      target: "Headline: {{ gold }}"
    answer: {marker: "Headline:"}
    generation: {max_new_tokens: 1024, num_beams: 1}
    defaults_for:
      base:
        generation: {stop: ["\nArticle:"]}
