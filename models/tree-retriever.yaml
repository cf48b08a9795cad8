extends: all-MiniLM-L6-v2-ft
description: >-
  Two fine-tuned MiniLM encoders, and a small ranker over their scores, shared words, the leaves of similar
  training trees and links between facts.
method: ranker
