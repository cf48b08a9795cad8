extends: smollm2-135m-instruct
description: SmolLM2-360M-Instruct, a small chat model, as published.
weights: HuggingFaceTB/SmolLM2-360M-Instruct
revision: a10cc1512eabd3dde888204e902eca88bddb4951
parameters: 362_000_000
