"""Flag what a pretrained sentiment classifier should not be trusted on.

Run it with: python examples/hugging_face_classifier.py

It needs transformers and datasets, and downloads DistilBERT as fine-tuned on the film reviews of
SST-2 (270 MB). The reviews in film_reviews.csv are made up and model-labelled. A real job would
use some hundreds of its own inputs.
"""

from pathlib import Path

import pandas as pd
import torch
from datasets import Dataset
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from pnml.torch import LastLayerPNML

NAME = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
NEW = [
    "A tender, funny film that earns every tear.",
    "Two hours of noise in search of a plot.",
    "The invoice is due on 14 March.",
    "Der Film war wunderbar, ich habe jede Minute genossen.",
    "SELECT name FROM users WHERE id = 7;",
    "qwfp zxcv arst neio",
]


def main():
    tokenizer = AutoTokenizer.from_pretrained(NAME)
    network = AutoModelForSequenceClassification.from_pretrained(NAME)
    names = [network.config.id2label[output] for output in range(network.config.num_labels)]

    reviews = Dataset.from_pandas(pd.read_csv(Path(__file__).with_name("film_reviews.csv")))
    reviews = reviews.map(lambda rows: tokenizer(rows["text"], padding=True), batched=True)
    parts = reviews.train_test_split(test_size=40, seed=0)

    model = LastLayerPNML(
        network, head="classifier", classes=names, own_logits=True, neighbours=True
    )
    model.fit(parts["train"]).calibrate(parts["test"], false_alarm_rate=0.1)

    tokens = tokenizer(NEW, padding=True, return_tensors="pt")
    with torch.no_grad():
        own = network(**tokens).logits.softmax(dim=1)[:, names.index("POSITIVE")]
    table = model.assess(tokens).to_frame().set_axis(NEW)
    table = table.assign(network_p=own.numpy(), flagged=model.flag(tokens))
    print(table[["network_p", "p_POSITIVE", "regret", "flagged"]].round(3).to_string())


if __name__ == "__main__":
    main()
