extends: dragon
description: DRAGON-RoBERTa, with 15 facts for the hypothesis and 5 for each of its halves.
splitting: {parts: 2}
