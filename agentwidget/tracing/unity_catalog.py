"""Traces in Unity Catalog, which MLflow names "trace:/<catalog>.<schema>[.<prefix>]/<id>"."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import quote

from ..transport.json_access import dig, items, text_at
from .trace_data import TraceData

ROUTE = "/api/4.0/mlflow/traces"
_DESTINATION_TAG = "mlflow.experiment.databricksTraceDestinationPath"
_PARTS = ("catalog_name", "schema_name", "table_prefix")


class CatalogTrace(NamedTuple):
    """A trace's location and its bare id, which the routes take and give apart."""

    location: str
    id: str

    @classmethod
    def named(cls, trace_id: str | None) -> CatalogTrace | None:
        match (trace_id or "").split("/"):
            case ["trace:", location, id] if location and id:
                return cls(location, id)
        return None

    @property
    def full_id(self) -> str:
        return f"trace:/{self.location}/{self.id}"

    @property
    def path(self) -> str:
        return f"{self.location_path}/{quote(self.id, safe='')}"

    @property
    def location_path(self) -> str:
        return f"{ROUTE}/{quote(self.location, safe='')}"

    @property
    def trace_location(self) -> dict[str, Any]:
        place = dict(zip(_PARTS, self.location.split("."), strict=False))
        kind = "uc_table_prefix" if "table_prefix" in place else "uc_schema"
        return {"type": kind.upper(), kind: place}


@dataclass(frozen=True)
class CatalogData(TraceData):
    """A whole trace from Unity Catalog, with the `answer` that it was read from."""

    answer: Any
    location: str

    def to_dict(self) -> dict[str, Any]:
        """The trace as MLflow reads it, since Unity Catalog's spans have a form of their own."""
        from mlflow.protos.databricks_tracing_pb2 import Trace
        from mlflow.utils.databricks_tracing_utils import trace_from_proto
        from mlflow.utils.proto_json_utils import parse_dict

        parse_dict(self.answer, proto := Trace())
        trace: dict[str, Any] = trace_from_proto(proto, self.location).to_dict()
        for assessment in items(trace, "info", "assessments"):
            assessment["trace_id"] = self.info.id  # MLflow writes the bare id, and reads the full.
        return trace


def bare_id(trace_id: str) -> str:
    named = CatalogTrace.named(trace_id)
    return named.id if named else trace_id


def full_id(info: Any) -> str | None:
    """The id of a trace that a search gave."""
    id, location = text_at(info, "trace_id"), dig(info, "trace_location")
    place = dig(location, "uc_table_prefix") or dig(location, "uc_schema")
    parts = [part for name in _PARTS if (part := text_at(place, name))]
    return CatalogTrace(".".join(parts), bare_id(id)).full_id if id and parts else id


def destination_of(experiment: Any) -> str | None:
    """The location that an experiment keeps its traces in, if that is in Unity Catalog."""
    tags = (tag for tag in items(experiment, "tags") if dig(tag, "key") == _DESTINATION_TAG)
    path = text_at(next(tags, None), "value")
    return path if path and path.count(".") == 2 else None  # MLflow takes only a table prefix.
