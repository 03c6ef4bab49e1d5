"""A log of finished tasks, from which a killed run resumes."""

import hashlib
import json
from pathlib import Path
from typing import Any


class Checkpoint:
    """A line of JSON per task, sealed with a hash of the line and of the run's identity.

    So a torn or damaged line, and any line from other data, config or code, is simply not found.
    """

    def __init__(self, path: Path, identity: str) -> None:
        self.path = path
        self.identity = identity.encode()

    def finished(self, stage: str) -> dict[int, Any]:
        """The stage's results, by task number."""
        if not self.path.is_file():
            return {}
        with self.path.open("rb") as log:
            lines = (line.rstrip(b"\n").partition(b" ") for line in log)
            return dict(
                json.loads(body) for seal, _, body in lines if seal == self._seal(stage, body)
            )

    def add(self, stage: str, number: int, result: Any) -> None:
        body = json.dumps([number, result], default=lambda array: array.tolist()).encode()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("ab", buffering=0) as log:
            log.write(b"\n" + self._seal(stage, body) + b" " + body)

    def _seal(self, stage: str, body: bytes) -> bytes:
        return hashlib.sha256(self.identity + stage.encode() + body).hexdigest().encode()
