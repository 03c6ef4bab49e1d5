"""The JSON Schema that gives editors completion for a study's config."""

from typing import Any

from pydantic.json_schema import models_json_schema

from backtester.config.functions import MODULE_AND_NAME
from backtester.config.study import StudySettings
from backtester.estimators.registry import built_in
from backtester.settings import Settings


def study_schema() -> dict[str, Any]:
    estimators = built_in()
    models: list[type[Settings]] = [StudySettings, *estimators.values()]
    definitions = models_json_schema([(model, "validation") for model in models])[1]["$defs"]
    name = {"anyOf": [{"enum": sorted(estimators)}, {"pattern": f"^{MODULE_AND_NAME.pattern}$"}]}

    # An estimator's parameters stand beside the strategy's own keys, so they depend on its name.
    strategy = definitions["StrategySettings"]
    strategy["properties"]["estimator"] = {"type": "string", **name}
    del strategy["additionalProperties"]
    own_keys = dict.fromkeys(strategy["properties"], True)
    strategy["allOf"] = [
        {
            "if": {"properties": {"estimator": {"const": key}}, "required": ["estimator"]},
            "then": {
                "properties": own_keys | definitions.pop(kind.__name__)["properties"],
                "additionalProperties": False,
            },
        }
        for key, kind in estimators.items()
    ]
    definitions["StrategySettings"] = {"anyOf": [strategy, {"type": "string", **name}]}
    study = definitions.pop("StudySettings")
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **study,
        "$defs": definitions,
    }
