"""A workspace's traces in Unity Catalog, and the SQL warehouse that reads them.

catalog = CatalogTraces(workspace)
trace_id = catalog.add(any_mlflow_trace, session="s1")

Requests are parsed, and answers written, by MLflow's own protos.
"""

import json
import operator
import uuid

from fastapi import Request
from google.protobuf.json_format import MessageToDict, ParseDict
from mlflow.protos import databricks_tracing_pb2 as protos
from mlflow.utils.search_utils import SearchTraceUtils

from .gateway import api_error

EXPERIMENT, WAREHOUSE = "7", "w1"
ROUTE = "/api/4.0/mlflow/traces"
_COMPARE = {"=": operator.eq, ">": operator.gt, ">=": operator.ge, "<=": operator.le}


class Refusal(Exception):
    """The arguments of an `api_error`."""


class CatalogTraces:
    """
    state: The warehouse's. Once started, it is STARTING for `starting_polls` looks.
    search_refusal: The `api_error` arguments with which a search is turned away.
    search_error: What a search that was taken ends with.
    """

    def __init__(self, workspace, location="main.agents.shop"):
        self.location = location
        self.state, self.starting_polls, self.starts = "STOPPED", 1, 0
        self.search_refusal = self.search_error = None
        self.traces, self.searches, self._operations = {}, [], {}
        api, root = workspace.api, f"{ROUTE}/{location}"
        api.add_exception_handler(Refusal, lambda _, refusal: api_error(*refusal.args))
        api.middleware_stack = None  # The app has started, and must be built again to have it.
        api.get("/api/2.0/mlflow/experiments/get")(self._experiment)
        api.get("/api/2.0/sql/warehouses/{id}")(self._warehouse)
        api.post("/api/2.0/sql/warehouses/{id}/start")(self._start)
        api.post(f"{ROUTE}/search-long-running")(self._search)
        api.get(ROUTE + "/search/operations/{name}")(self._poll)
        api.get(f"{root}/batchGet")(self._batch)
        api.get(root + "/{id}/info")(self._info)
        api.post(root + "/{id}/assessments")(self._assess)
        api.patch(root + "/{id}/assessments/{assessment_id}")(self._assess)
        api.delete(root + "/{id}/assessments/{assessment_id}")(self._retract)

    def add(self, trace=None, session=None):
        """Stores a trace that happens now, with the spans of `trace`. Gives its full id."""
        id = uuid.uuid4().hex
        place = dict(
            zip(
                ("catalog_name", "schema_name", "table_prefix"),
                self.location.split("."),
                strict=False,
            )
        )
        kind = "uc_table_prefix" if len(place) == 3 else "uc_schema"
        info = {"trace_id": id, "trace_location": {"type": kind.upper(), kind: place}}
        info |= {"state": "OK", "execution_duration": "0s"}
        stored = self.traces[id] = ParseDict({"trace_info": info}, protos.Trace())
        stored.trace_info.request_time.GetCurrentTime()
        stored.trace_info.trace_metadata.update({"mlflow.trace.session": session or ""})
        stored.spans.extend(span.to_otel_proto() for span in (trace.data.spans if trace else ()))
        return f"trace:/{self.location}/{id}"

    def assessments(self, trace_id):
        stored = self.traces[trace_id.rpartition("/")[2]].trace_info.assessments
        return [(each.assessment_name, each.feedback.value.bool_value) for each in stored]

    def _experiment(self, experiment_id: str):
        tag = {"key": "mlflow.experiment.databricksTraceDestinationPath", "value": self.location}
        tags = [tag] if experiment_id == EXPERIMENT else []
        return {"experiment": {"experiment_id": experiment_id, "name": "/shop", "tags": tags}}

    def _warehouse(self, id: str):
        if id != WAREHOUSE:
            raise Refusal(404, "RESOURCE_DOES_NOT_EXIST", f"SQL warehouse {id} does not exist.")
        if self.state == "STARTING":
            self.state = "STARTING" if self.starting_polls > 0 else "RUNNING"
            self.starting_polls -= 1
        return {"id": id, "state": self.state}

    def _start(self, id: str):
        if self.state == "STOPPED":
            self.state, self.starts = "STARTING", self.starts + 1
        return {}

    def _require_warehouse(self, id):
        if id != WAREHOUSE:
            raise Refusal(400, "INVALID_PARAMETER_VALUE", "Could not resolve a SQL warehouse ID.")
        if self.state != "RUNNING":
            raise Refusal(400, "INVALID_STATE", "The SQL warehouse is not running.")

    def _search(self, body: dict):
        asked = ParseDict(body, protos.SearchTracesLongRunning())
        self.searches.append(asked)
        if self.search_refusal:
            raise Refusal(*self.search_refusal)
        self._require_warehouse(asked.sql_warehouse_id)
        name = uuid.uuid4().hex
        ended = self._operations[name] = protos.SearchTracesOperation(name=name, done=True)
        conditions = SearchTraceUtils.parse_search_filter_for_search_traces(asked.filter)
        if self.search_error:
            ParseDict(self.search_error, ended.error)
        elif [*map(_name_of, asked.locations)] in ([EXPERIMENT], [self.location]):
            infos = (trace.trace_info for trace in self.traces.values())
            ended.response.trace_infos.extend(i for i in infos if _matches(i, conditions))
        return {"name": name}

    def _poll(self, name: str):
        return _json(self._operations[name])

    def _find(self, id, request):
        self._require_warehouse(request.query_params.get("sql_warehouse_id"))
        if id not in self.traces:
            raise Refusal(404, "NOT_FOUND", f"No trace {id}.")
        return self.traces[id]

    def _info(self, id: str, request: Request):
        return {"trace": {"trace_info": _json(self._find(id, request).trace_info)}}

    def _batch(self, trace_ids: str, request: Request):
        self._require_warehouse(request.query_params.get("sql_warehouse_id"))
        return {"traces": [_json(self.traces[trace_ids])]} if trace_ids in self.traces else {}

    async def _assess(self, id: str, request: Request, assessment_id: str | None = None):
        info = self._find(id, request).trace_info
        given = ParseDict(json.loads(await request.body()), protos.Assessment())
        if (given.trace_id, given.trace_location) != (id, info.trace_location):
            raise Refusal(400, "INVALID_PARAMETER_VALUE", "That is another trace's assessment.")
        if assessment_id:
            assert "feedback" in request.query_params["update_mask"].split(",")
            self._retract(id, assessment_id, request)
        given.assessment_id = assessment_id or f"a-{uuid.uuid4().hex}"
        given.create_time.GetCurrentTime()
        given.last_update_time.GetCurrentTime()
        info.assessments.append(given)
        return _json(given)

    def _retract(self, id: str, assessment_id: str, request: Request):
        stored = self._find(id, request).trace_info.assessments
        del stored[[each.assessment_id for each in stored].index(assessment_id)]
        return {}


def _name_of(location):
    place = _json(location)
    parts = place.get("uc_table_prefix") or place.get("uc_schema") or place["mlflow_experiment"]
    return ".".join(parts.values())


def _matches(info, conditions):
    known = {
        "timestamp_ms": info.request_time.ToMilliseconds(),
        "status": protos.TraceInfo.State.Name(info.state),
        **info.trace_metadata,
    }
    return all(
        _COMPARE[each["comparator"]](known.get(each["key"]), each["value"]) for each in conditions
    )


def _json(message):
    return MessageToDict(message, preserving_proto_field_name=True)
