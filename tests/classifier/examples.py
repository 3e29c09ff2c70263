"""The classifiers that every shared test runs on, and the data that several tests use."""

import random

import numpy as np
import pytest

import stream_nb

CLASSIFIERS = ["BoostedBayes", "NaiveBayes", "OnlineAdaBoost", "WindowAdaBoost"]
every_classifier = pytest.mark.parametrize("make", [getattr(stream_nb, name) for name in CLASSIFIERS])

_TENNIS = """
    Sunny Hot High Weak No; Sunny Hot High Strong No; Overcast Hot High Weak Yes; Rain Mild High Weak Yes;
    Rain Cool Normal Weak Yes; Rain Cool Normal Strong No; Overcast Cool Normal Strong Yes;
    Sunny Mild High Weak No; Sunny Cool Normal Weak Yes; Rain Mild Normal Weak Yes;
    Sunny Mild Normal Strong Yes; Overcast Mild High Strong Yes; Overcast Hot Normal Weak Yes;
    Rain Mild High Strong No"""
_DAYS = [day.split() for day in _TENNIS.split(";")]
TENNIS_EVENTS = [
    dict(zip(("outlook", "temperature", "humidity", "wind"), day, strict=False)) for day in _DAYS
]
TENNIS_LABELS = [day[-1] for day in _DAYS]


def payments(count, seed=0):
    """Events whose amount and shop both bear on the label."""
    rng = random.Random(seed)
    labels = ["fraud" if rng.random() < 0.3 else "ok" for _ in range(count)]
    events = [
        {
            "amount": round(rng.gauss(130 if label == "fraud" else 100, 15), 3),
            "hour": rng.randrange(24),
            "shop": rng.choice("aabc" if label == "fraud" else "bccd"),
        }
        for label in labels
    ]
    return events, labels


def trained(model, events, labels):
    model.process_many(events, labels)
    return model


def hits(model, events, labels, delay=0):
    """Whether each event is predicted rightly before it is learned."""
    choices = model.process_many(events, labels, delay).argmax(axis=1)
    return np.array([model.classes[choice] == label for choice, label in zip(choices, labels, strict=True)])
