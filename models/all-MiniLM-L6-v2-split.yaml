extends: all-MiniLM-L6-v2
description: all-MiniLM-L6-v2, with 15 facts for the hypothesis and 5 for each of its halves.
splitting: {parts: 2}
