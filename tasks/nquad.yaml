description: Choose the number that fills a Chinese news headline, among four from the article.
citation: Chen et al. 2021, NQuAD, CIKM
data:
  licence: Not stated by its authors.
  splits:
    train:
      path: nquad/NQuAD_train.json
      hint: &by-hand It comes from the task's data page, https://sites.google.com/view/numeval/data.
    test: {path: nquad/NQuAD_test.json, hint: *by-hand}
    sample: samples/nquad.jsonl
    sample_train: samples/nquad_train.jsonl
  fields: {article: news_article, question: question_stem, options: answer_options, answer: ans, numeral: target_num}
  identity: [article, question]
prompt:
  instruction: 閱讀新聞，選出最適合填入標題中 [Num] 的數字。請回答選項的字母和數字。
  template: |-
    新聞：{{ article | join(' ') | squeeze }}
    標題：{{ question | replace('___', '[Num]') | trim }}
    {% for option in options %}
    {{ 'ABCD'[loop.index0] }} {{ option | trim }}
    {% endfor %}
    答案：
  target: "{{ gold }} {{ options['ABCD'.index(gold)] | trim }}"
  shorten: article
answer:
  gold: "{{ {'0': 'A', '1': 'B', '2': 'C', '3': 'D'}[answer] }}"
  labels: [A, B, C, D]
  options: options
generation: {max_new_tokens: 25}
metrics: [accuracy, nquad_paper]
main_metric: accuracy
slices:
  label: "{{ gold }}"
perturbations:
  swap_options: {options: options, answer: answer, codes: [0, 1, 2, 3]}
recipes:
  default: {epochs: 3, select: exact}
  paper: {epochs: 10, learning_rate: 5e-5, batch_size: 2, gradient_accumulation: 10, dropout: true}
defaults_for:
  chat:
    prompt:
      answer_format: 請只回答選項的字母和數字，不要解釋。
    generation: {max_new_tokens: 256}
variant: instruction
variants:
  instruction: {}
  demonstrations:
    prompt: {demonstrations: {k: 3}}
  cot:
    prompt:
      instruction: 閱讀新聞，選出最適合填入標題中 [Num] 的數字。
      template: |-
        新聞：{{ article | join(' ') | squeeze }}
        標題：{{ question | replace('___', '[Num]') | trim }}
        {% for option in options %}
        {{ 'ABCD'[loop.index0] }} {{ option | trim }}
        {% endfor %}
      answer_format: 請一步一步推理，最後寫出「答案是」和選項的字母。
      target: 答案是 {{ gold }}
    answer: {marker: 答案是}
    generation: {max_new_tokens: 1024}
