"""A Faust agent that keeps each patient's history in a Table and scores every event."""

import os
from math import isnan

import bentoml
import faust

from benchmarks.textbook.features import Features

app = faust.App(
    "textbook",
    broker=f"kafka://{os.environ['TEXTBOOK_BROKER']}",
    store="memory://",
    topic_partitions=int(os.environ["TEXTBOOK_PARTITIONS"]),
    web_enabled=False,
)
earlier_events = app.topic("textbook.histories", key_type=str)
events = app.topic("textbook.events", key_type=str)
predictions = app.topic("textbook.predictions", key_type=str)
histories = app.Table("histories", default=list)

features_of = Features(os.environ["TEXTBOOK_FEATURES"].split())


@app.agent(events)
async def predict(stream: faust.StreamT) -> None:
    async with bentoml.AsyncHTTPClient(os.environ["TEXTBOOK_SCORER"]) as scorer:
        async for patient, event in stream.items():
            history = histories[patient] = [*histories[patient], event]
            features = [None if isnan(value) else value for value in features_of(history)]
            risks = await scorer.predict(features=features)
            await predictions.send(
                key=patient, value={"patient": patient, "date": event["date"], "risks": risks}
            )


@app.agent(earlier_events)
async def remember(stream: faust.StreamT) -> None:
    """Fills the Table before anything is timed."""
    async for patient, history in stream.items():
        histories[patient] = history


@app.task
async def announce() -> None:
    """Faust starts tasks once its Tables have recovered. Records sent earlier can be skipped."""
    print("textbook worker is ready", flush=True)


if __name__ == "__main__":
    app.main()
