extends: tiny
tuning: {method: lora}
