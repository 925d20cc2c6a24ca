"""The baseline server: FastAPI over the same model, in float32, one request at a time.

python benchmarks/plain_server.py MODEL_FOLDER PORT [PAD_TO]
"""

import sys
from pathlib import Path

import torch
import uvicorn
from fastapi import FastAPI

import plain
from doctta_platform.inference.forward import decode
from doctta_platform.inference.results import describe
from doctta_platform.serving.http.bodies import Words


def build(folder: Path, pad_to: int | None) -> FastAPI:
    app, model = FastAPI(), plain.PlainModel(folder).eval()
    config = model.tagger.config

    @app.post("/predict")
    async def predict(body: Words):
        encoded = model.tagger.processor.encode(document := body.document())
        batch = plain.collate(list(encoded.windows), pad_to)
        with torch.no_grad():
            logits = model(batch, batch.token_ids)[0].split([w.positions for w in encoded.windows])
        prediction = decode(encoded, [one.numpy() for one in logits], config)
        return describe(document, prediction, config, "funsd", 1, None)

    return app


if __name__ == "__main__":
    folder, port, *pad_to = sys.argv[1:]
    app = build(Path(folder), int(pad_to[0]) if pad_to else None)
    uvicorn.run(app, host="127.0.0.1", port=int(port), log_level="warning")
