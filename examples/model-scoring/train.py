"""Fits a model to made-up orders, of which those over 150 in total were disputed."""

import itertools

import joblib
import pandas
from scoring import MODEL_FILE
from sklearn.tree import DecisionTreeClassifier

orders = pandas.DataFrame(itertools.product(range(100), (1, 2, 3)), columns=["amount", "quantity"])
disputed = orders.amount * orders.quantity > 150
joblib.dump(DecisionTreeClassifier(random_state=0).fit(orders, disputed), MODEL_FILE)
