"""Whether running a saved ``resolved.yaml`` again gave what its folder records."""

from pathlib import Path

import numpy as np
import pandas as pd

from backtester.engine.record import Record, RunMetadata
from backtester.errors import InputError
from backtester.settings import some
from backtester.study.storage import read_record

SAME_NUMBER = 1e-9


def compared_with_recorded(new: Record, folder: Path) -> str:
    try:
        old = read_record(folder)[0]
    except InputError as error:
        return f"This run cannot be compared with the recorded one: {error}"
    was, now = old.metadata, new.metadata
    differences = {
        "data": _data(old, new),
        "code": some(_changed_code(was, now)),
        "versions": some(
            f"{name} {version}, now {now.versions[name]}"
            for name, version in was.versions.items()
            if now.versions.get(name, version) != version
        ),
        "results": _results(old, new),
    }
    same = [name for name, found in differences.items() if found == ""]
    sentences = [f"The same as in the recorded run: {', '.join(same)}."] if same else []
    for name, found in differences.items():
        if found is None:
            sentences.append(f"The {name} cannot be compared, since another release hashed them.")
        elif found:
            sentences.append(f"The {name} differ{'s' * (name == 'code')}: {found}.")
    return " ".join(sentences)


def _data(old: Record, new: Record) -> str | None:
    was, now = old.metadata, new.metadata
    if was.data_hash == now.data_hash:
        return ""
    if was.versions.get("backtester") != now.versions.get("backtester"):
        return None
    return f"their hash was {was.data_hash[:12]}, and is now {now.data_hash[:12]}"


def _changed_code(was: RunMetadata, now: RunMetadata) -> list[str]:
    """The user's files that differ or, failing that, the outside modules that do."""
    files = [
        name for name, source in was.modules.items() if now.modules.get(name, source) != source
    ]
    return files or [
        name for name, old in was.outside_code.items() if now.outside_code.get(name) != old
    ]


def _results(old: Record, new: Record) -> str:
    if not old.returns.index.equals(new.returns.index) or {*old.returns} != {*new.returns}:
        return "they cover other dates or strategies"
    returns = (old.returns.fillna(-1) - new.returns.fillna(-1)).abs().max()
    then, now = (r.weights.set_index([*r.weights.columns[:-1]])["weight"] for r in (old, new))
    weights = then.sub(now, fill_value=0).abs().groupby(level="strategy").max()
    largest = pd.concat([returns, weights], axis=1).max(axis=1)
    if not len(moved := largest.index[np.asarray(largest > SAME_NUMBER)]):
        return ""
    sizes = f"{returns.max():.2g} in a return and {weights.max():.2g} in a weight"
    return f"those of {some(moved)}, by up to {sizes}"
