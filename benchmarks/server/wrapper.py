"""The peer: a transformers pipeline behind FastAPI, as people write it.

python -m benchmarks.server.wrapper MODEL PORT THREADS
"""

import sys

import torch
import transformers
import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel

model, port, threads = sys.argv[1:]
torch.set_num_threads(int(threads))
classify, app = transformers.pipeline("text-classification", model), FastAPI()


class Body(BaseModel):
    inputs: str


# In the event loop, one request at a time, or in FastAPI's pool of threads. The faster one counts.
@app.post("/serial")
async def serial(body: Body) -> list:
    return [classify(body.inputs)]


@app.post("/threaded")
def threaded(body: Body) -> list:
    return [classify(body.inputs)]


uvicorn.run(app, host="127.0.0.1", port=int(port), log_level="error", timeout_keep_alive=600)
