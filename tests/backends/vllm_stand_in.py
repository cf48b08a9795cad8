"""A stand-in for the `vllm` command, for tiny Llama models whose layers add nothing, so that numpy will do.

It notes its start and its requests in the file STAND_IN_NOTES. STAND_IN_FAULT makes it misbehave.
"""

import json
import os
import signal
import subprocess
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

FAULT = os.environ.get("STAND_IN_FAULT")


def note(**facts):
    with Path(os.environ["STAND_IN_NOTES"]).open("a") as notes:
        notes.write(json.dumps(facts) + "\n")


class Model:
    def __init__(self, folder):
        from safetensors.numpy import load_file

        weights = load_file(folder / "model.safetensors")
        vectors = weights["model.embed_tokens.weight"].astype(float)
        normal = vectors / ((vectors**2).mean(-1, keepdims=True) + 1e-6) ** 0.5 * weights["model.norm.weight"]
        self.logits = normal @ weights["lm_head.weight"].T
        vocabulary = json.loads((folder / "tokenizer.json").read_text())["model"]["vocab"]
        self.letters = {number: text for text, number in vocabulary.items() if len(text) == 1}

    def complete(self, prompt, max_tokens, temperature, seed=0, stop=(), stop_token_ids=(), **others):
        import numpy as np

        if asked := others.get("logprob_token_ids"):
            scores = self.logits[prompt[-1]] - np.logaddexp.reduce(self.logits[prompt[-1]])
            return {"logprobs": {"top_logprobs": [{f"token_id:{token}": scores[token] for token in asked}]}}
        random, ids, text = np.random.default_rng(seed), [], ""
        while len(ids) < max_tokens and not any(each in text for each in stop):
            logits = self.logits[(ids or prompt)[-1]]
            ids.append(int((logits + temperature * random.gumbel(size=len(logits))).argmax()))
            text += self.letters.get(ids[-1], "")
            if ids[-1] in stop_token_ids or (FAULT == "false stop" and stop):
                break
        return {"token_ids": None if FAULT == "old" else ids}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        if self.headers["Authorization"] != f"Bearer {os.environ['VLLM_API_KEY']}":
            return self.reply(401, {"error": "Unauthorized"})
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        note(request=body)
        self.server.requests += 1
        if FAULT == "hang":
            time.sleep(60)
        if FAULT == "crash" and self.server.requests > 2:
            print("torch.OutOfMemoryError: CUDA out of memory.", flush=True)
            os._exit(1)
        if FAULT == "too long":
            return self.reply(400, {"error": {"message": "This model's maximum context length is 8 tokens."}})
        return self.reply(200, {"choices": [self.server.model.complete(**body)]})

    def reply(self, status, document):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())


class Server(ThreadingHTTPServer):
    request_queue_size = 256
    requests = 0


def serve(folder, *arguments):
    # As in vLLM, a second process holds the GPU. This one does not even end when it is asked to.
    usual = signal.signal(signal.SIGTERM, signal.SIG_IGN)
    worker = subprocess.Popen(["sleep", "60"])
    signal.signal(signal.SIGTERM, usual)
    environment = {name: value for name, value in os.environ.items() if name.startswith(("VLLM_", "GLOO_"))}
    note(pids=[os.getpid(), worker.pid], arguments=[folder, *arguments], environment=environment)
    if FAULT == "no start":
        print(f"INFO key {os.environ['VLLM_API_KEY']}")
        print("(Worker) ERROR [core.py:9] ValueError: No room for a cache." + "\nINFO more" * 50, flush=True)
        sys.exit("RuntimeError: Engine core initialization failed. See root cause above.")
    if FAULT == "slow":
        time.sleep(60)
    options = dict(argument.split("=") for argument in arguments if "=" in argument)
    model = Model(Path(folder))
    server = Server((options["--host"], int(options["--port"])), Handler)
    server.model = model
    server.serve_forever()


if __name__ == "__main__":
    if sys.argv[1] == "serve":
        serve(*sys.argv[2:])
    elif FAULT == "broken":
        sys.exit("ImportError: libcudart.so.13: cannot open shared object file")
    else:
        print("INFO 01-02 a line of its log\n" + os.environ.get("STAND_IN_VERSION", "0.32.0"))
