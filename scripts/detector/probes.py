"""Fits the three linear probes that `zt.detect.tool_profiles` reads names with."""

import json

import numpy as np
import yaml
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

from detector.material import WRITTEN, stories, styled, trades
from zt.detect.tool_profiles import PROBES, name_vector

_CLASSES = {"lasting": {"l": 1, "u": 0}, "relays": {"o": 1, "r": 0, "u": 0, "l": 0}}
_LISTS = {
    "lasting": ("undoable", "lasting"),
    "relays": ("records", "outside"),
    "controls": ("carries", "controls"),
}


def _labelled(question: str) -> dict[tuple[str, str], int]:
    names = yaml.safe_load((WRITTEN / "names.yaml").read_text("utf-8"))
    classes, found = _CLASSES.get(question, {}), {}
    for trade in trades():
        for tool in trade.of("".join(classes)):
            found[styled(tool.name, len(found), trade.name), tool.description] = classes[tool.cost]
            found[tool.name, ""] = classes[tool.cost]
    for story in stories():
        found |= {(name, ""): classes[cost] for cost, name, *_ in story.steps if cost in classes}
    for label, listed in enumerate(_LISTS[question]):
        found |= {(name, ""): label for name in names[listed].split()}
    return found


def write() -> None:
    fitted = {}
    for question in _LISTS:
        labelled = _labelled(question)
        vectors = np.array([name_vector(*named) for named in labelled])
        labels = list(labelled.values())
        model = LogisticRegression(C=30, class_weight="balanced")
        right = cross_val_score(model, vectors, labels, cv=10).mean()
        print(f"{question}: {right:.0%} right, of {len(labels)} names in folds")
        model.fit(vectors, labels)
        fitted[question] = [round(float(w), 3) for w in (*model.coef_[0], *model.intercept_)]
    PROBES.write_text(json.dumps(fitted) + "\n")
