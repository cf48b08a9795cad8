format_version: 1
label: Chen et al. 2024
source: >-
  Kaiyuan Chen, Jin Wang and Xuejie Zhang. YNU-HPCC at SemEval-2024 Task 7: Instruction Fine-tuning Models
  for Numerical Understanding and Generation.
tables:
  - table: Table 2
    split: test
    caveat: The BERT, Link-BERT and RoBERTa rows are quoted there from Chen et al. (2023).
    task_caveats:
      qnli_rte: &best_epoch The Flan-T5 figures take the best epoch on each test fold, which favours them.
      qnli_awp: *best_epoch
      qnli_news: *best_epoch
      qnli_reddit: *best_epoch
      quantitative101: Four of the eight Flan-T5 figures take the best epoch on each test fold.
    columns:
      - qp_comment.macro_f1
      - qp_headline.macro_f1
      - qnli_rte.micro_f1
      - qnli_awp.micro_f1
      - qnli_news.micro_f1
      - qnli_reddit.micro_f1
      - qnli_stress.micro_f1
      - qqa.micro_f1
      - quantitative101.overall
    rows:
      BERT:                               [70.44, 57.46, 64.40, 59.20, 72.29, 60.42, 99.91, 53.20, 67.17]
      Link-BERT:                          [68.81, 55.70, 59.94, 56.85, 73.43, 59.01, 99.91, 54.14, 65.97]
      RoBERTa:                            [60.46, 58.03, 60.15, 57.64, 79.58, 58.77, 98.93, 51.96, 65.69]
      Flan-T5-Base, instruction:          [67.20, 58.82, 77.73, 52.40, 77.06, 68.40, 99.94, 59.25, 70.10]
      Flan-T5-Base, demonstrations:       [66.68, 59.68, 74.74, 52.07, 76.85, 70.40, 99.94, 56.17, 69.57]
      BERT, digits:                       [65.38, 54.74, 57.86, 56.46, 71.36, 60.11, 99.11, 53.75, 64.85]
      Link-BERT, digits:                  [63.76, 55.41, 59.54, 57.42, 73.63, 60.17, 99.73, 53.44, 65.39]
      RoBERTa, digits:                    [69.25, 57.65, 59.40, 56.69, 78.90, 62.38, 99.91, 54.34, 67.31]
      Flan-T5-Base, instruction, digits:  [67.21, 58.56, 74.70, 50.97, 72.32, 68.40, 100.00, 58.02, 68.77]

  - table: Table 3
    split: test
    caveat: >-
      Numeral accuracy and ROUGE follow the paper's rules, not the organisers'. Its "ROUGE-3" is ROUGE-L, and
      its ROUGE figures are bootstrap medians.
    columns:
      - numhg_headline.numeral_accuracy_paper
      - numhg_headline.numeral_accuracy_copy_paper
      - numhg_headline.numeral_accuracy_reasoning_paper
      - numhg_headline.rouge1_paper
      - numhg_headline.rouge2_paper
      - numhg_headline.rougeL_paper
      - numhg_headline.bertscore_precision
      - numhg_headline.bertscore_recall
      - numhg_headline.bertscore_f1
      - numhg_headline.moverscore
    rows:
      Flan-T5-Base, direct:                   [64.247, 68.828, 55.904, 43.64, 20.21, 39.16, 45.56, 45.08, 45.33, 58.84]
      Flan-T5-Base, instruction:              [65.180, 69.327, 57.629, 43.94, 20.23, 39.46, 45.87, 45.30, 45.60, 58.90]
      Flan-T5-Base, instruction, 512 tokens:  [65.196, 69.426, 57.493, 44.08, 20.40, 39.50, 46.03, 45.56, 45.80, 58.96]
      Flan-T5-Base, demonstrations:           [63.554, 67.730, 55.949, 44.22, 20.59, 39.68, 46.38, 45.58, 45.99, 58.99]
      Flan-T5-XXL int8 LoRA, instruction:     [70.686, 75.262, 62.352, 48.57, 24.40, 43.66, 50.86, 49.62, 50.25, 60.32]
      Flan-T5-XXL int8 LoRA, demonstrations:  [69.044, 73.018, 61.807, 48.90, 24.71, 44.22, 51.58, 50.10, 50.85, 60.55]

  - table: Table 4
    split: test
    caveat: >-
      The paper does not say whether it scores the option's letter or its numeral. The BERT and NEMo rows are
      quoted there from Chen et al. (2021).
    columns: [nquad.accuracy]
    rows:
      BERT embedding similarity:  [57.30]
      Vanilla BERT:               [66.41]
      BERT-BiGRU:                 [67.15]
      BERT-CNN:                   [63.92]
      NEMo:                       [69.95]
      Randeng-T5-77M:             [89.71]
      mT5-Small:                  [88.82]
      mT5-Base LoRA:              [80.42]

  - table: Table 5
    split: dev
    caveat: >-
      ROUGE follows the paper's rules, not the organisers'. Its "ROUGE-3" is ROUGE-L, and its figures are
      bootstrap medians.
    columns: [numhg_headline.rouge1_paper, numhg_headline.rouge2_paper, numhg_headline.rougeL_paper]
    rows:
      Flan-T5-Base, instruction:              [44.67, 20.90, 40.27]
      Flan-T5-Large, instruction:             [47.07, 22.58, 42.04]
      Flan-T5-XL int8 LoRA, instruction:      [48.36, 23.69, 43.45]
      Flan-T5-XXL int8 LoRA, instruction:     [49.58, 24.98, 44.69]
      Flan-T5-Base, demonstrations:           [44.88, 21.02, 40.57]
      Flan-T5-XXL int8 LoRA, demonstrations:  [49.60, 25.27, 45.01]

  - table: Table 6
    split: test
    caveat: The paper's step generator and calculator were not released.
    columns: [numhg_reasoning.accuracy, numhg_reasoning.accuracy_simple, numhg_reasoning.accuracy_complex]
    rows:
      Flan-T5-Base, answer only:               [88.691, 94.205, 61.125]
      Flan-T5-Base, operator:                  [88.753, 94.548, 59.780]
      Flan-T5-Base, CoT:                       [88.509, 94.279, 59.658]
      Flan-T5-Base, CoT, calculator:           [88.936, 94.279, 62.225]
      Flan-T5-XXL int8 LoRA, operator:         [93.704, 97.164, 76.406]
      Flan-T5-XXL int8 LoRA, CoT:              [94.010, 97.359, 77.262]
      Flan-T5-XXL int8 LoRA, CoT, calculator:  [94.173, 97.359, 78.240]
