format_version: 1
label: Chen et al. 2024 (SEER)
source: >-
  Chen et al. 2024, "SEER: Facilitating Structured Reasoning and Explanation via Reinforcement Learning", ACL.
tables:
  - table: Table 2
    split: test
    caveat: The official scorer judges intermediates with BLEURT, and scores test row 297 against the gold of row 298.
    columns:
      - entailmentbank_task1.leaves_f1
      - entailmentbank_task1.steps_f1
      - entailmentbank_task1.intermediates_f1
      - entailmentbank_task1.overall_all_correct
      - entailmentbank_task2.leaves_f1
      - entailmentbank_task2.steps_f1
      - entailmentbank_task2.intermediates_f1
      - entailmentbank_task2.overall_all_correct
      - entailmentbank_task3.leaves_f1
      - entailmentbank_task3.steps_f1
      - entailmentbank_task3.intermediates_f1
      - entailmentbank_task3.overall_all_correct
    rows:
      EntailmentWriter (T5-large):  [98.7, 50.0, 67.6, 34.4, 83.2, 39.5, 62.2, 23.2, 35.7, 6.1, 33.4, 2.4]
      MetGen:                       [100, 57.9, 71.3, 37.0, 83.7, 41.7, 62.7, 28.0, 34.8, 9.8, 36.7, 8.6]
      IRGR:                         [97.6, 50.2, 62.1, 32.4, 69.9, 30.5, 47.7, 21.8, 45.6, 16.1, 38.8, 11.5]
      RLET:                         [100, 54.6, 66.9, 34.8, 81.0, 38.5, 56.3, 25.7, 38.3, 11.5, 34.2, 6.9]
      NLProofS:                     [97.8, 55.6, 72.4, 38.9, 90.3, 47.2, 70.2, 33.3, 43.2, 11.2, 42.9, 6.9]
      FAME:                         [null, null, null, null, null, null, null, null, 43.4, 16.6, 40.6, 11.9]
      SEER:                         [100, 67.6, 70.3, 40.6, 86.4, 56.8, 66.3, 34.7, 47.1, 17.4, 45.1, 12.9]
      GPT-4, 3-shot, chain of thought: [null, null, null, null, null, null, null, null, 44.1, 15.4, 43.1, 10.8]
      GPT-4, 3-shot, tree of thought:  [null, null, null, null, null, null, null, null, 43.3, 15.8, 43.9, 11.0]
      GPT-4, 3-shot, ReAct:            [null, null, null, null, null, null, null, null, 45.8, 14.1, 43.5, 10.5]
