"""A model that travels with its code."""

import functools
from pathlib import Path

import joblib
import pandas

MODEL_FILE = Path(__file__).with_name("model.joblib")


@functools.cache
def model():
    """Loaded once in each worker. A model that the UDF captured would be pickled into the job."""
    return joblib.load(MODEL_FILE)


def risk(amount, quantity):
    orders = pandas.DataFrame({"amount": amount, "quantity": quantity})
    return pandas.Series(model().predict_proba(orders)[:, 1])
