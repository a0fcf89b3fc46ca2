"""From a trace's id or link to the log of its whole conversation."""

from __future__ import annotations

import contextlib
import itertools
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...backends.base import Address, TraceLocation
from ...backends.options import Options
from ...backends.registry import connect
from ...conversation import events as ev
from ...conversation.errors import AgentError, UsageError
from ...conversation.plain_json import plain_str
from ...transport.backoff import polls
from ...transport.run_context import RunContext
from ..links import TracePage
from ..store import TraceStore
from ..stores import open_store, store_of, workspace_store
from ..trace_data import TraceData
from ..unity_catalog import CatalogTrace
from .log import log_of
from .siblings import SESSION_S, Siblings, whole
from .traced_run import TracedRun, run_in

_ID = re.compile(r"trace:/[^/\s]+/[\w-]+|[\w-]+")
_ATTACHMENT = "mlflow-attachment://"
_MEMORY_NAMES = ("thread_id", "session_id", "user_id")
_NOT_STORED_YET_S = 6.0
"""MLflow holds a finished trace back for up to five seconds."""


def open_trace(trace: object, address: Address, options: Options) -> list[ev.Entry]:
    """The conversation's entries, with their real times. `address` is the agent to go on with."""
    id, page = _named_by(trace)
    context = RunContext()
    with contextlib.ExitStack() as opened:
        opened.callback(context.stop)
        stores = (
            opened.enter_context(contextlib.closing(store))
            for store in _stores(id, page, address, options)
            if store
        )
        store, data = _find(stores, id, page, context)
        experiment = data.info.experiment or (page and page.experiment)
        info = replace(data.info, experiment=experiment or store.default_experiment(context))
        if (run := run_in(replace(data, info=info))) is None:
            raise AgentError(
                f"The trace {info.id} has no conversation in it: none of its spans was given "
                "messages or a prompt. Open a trace of the agent itself."
            )
        in_catalog = CatalogTrace.named(info.id)
        place = info.experiment or (in_catalog and in_catalog.location)
        runs = Siblings(store, place, run, context).runs() if place else [run]
        _require_own_memory(runs, options)
        if any(_ATTACHMENT in str(run.messages) for run in runs):
            warnings.warn(
                "MLflow keeps this conversation's pictures or other files apart from its traces, "
                "so its prompts were opened without them. Each trace's page has them.",
                stacklevel=3,
            )
        return log_of(runs, lambda each: store.link(each.id, each.experiment))


def _named_by(trace: object) -> tuple[str | None, TracePage | None]:
    text = plain_str(getattr(getattr(trace, "info", None), "trace_id", trace))
    if not isinstance(text, str):
        raise UsageError(f"A trace is named by its id or its URL, not by {type(text).__name__}.")
    if _ID.fullmatch(text := text.strip()):
        return text, None
    page = TracePage.read(text)
    if page and (_ID.fullmatch(page.trace_id) if page.trace_id else page.session):
        return page.trace_id, page
    raise UsageError(
        'That names no trace. Pass its id, such as "tr-5f3c…", or open the trace in MLflow and '
        "copy the page's URL."
    )


def _stores(
    id: str | None, page: TracePage | None, address: Address, options: Options
) -> Iterator[TraceStore | None]:
    """Where the trace may be, the likeliest first."""
    if options["tracking_uri"]:
        yield open_store(TraceLocation(experiment=page.experiment if page else None), options)
        return
    if page:
        yield store_of(page, options)
        return
    if not address.in_kernel:
        with contextlib.suppress(AgentError):  # The first prompt will say what is wrong with it.
            agent = connect(address, options)
            agent.close()
            if agent.traces and agent.traces != TraceLocation():
                yield open_store(agent.traces, options)
    if not (in_catalog := CatalogTrace.named(id)):
        yield open_store(TraceLocation(), options)
    if in_catalog or options["workspace"] or options["profile"]:
        yield workspace_store(options)


def _find(
    stores: Iterator[TraceStore], id: str | None, page: TracePage | None, context: RunContext
) -> tuple[TraceStore, TraceData]:
    def newest(store: TraceStore) -> TraceData | None:
        wanted = id
        if wanted is None and page and page.session:
            found = store.of_session([page.experiment], page.session, context, SESSION_S)
            wanted = found[0].id if found else None
        return store.fetch(wanted, context) if wanted else None

    opened: list[TraceStore] = []
    for _ in polls(context, _NOT_STORED_YET_S, 0.5):
        # A store is opened only once those before it lack the trace.
        for store in itertools.chain(opened[:], stores):
            if store not in opened:
                opened.append(store)
            if data := newest(store):
                return store, data if data.is_whole else (whole(store, data.info, context) or data)
        if not opened:
            raise AgentError(
                "Nothing says where that trace is, or there is no MLflow store there. Pass its "
                'URL, or tracking_uri= with a server, "databricks" or a local store.'
            )
    what = f"the trace {id}" if id else "any trace of that session"
    raise AgentError(
        f"MLflow does not have {what}. Check it, and that tracking_uri= names the place that the "
        "agent traces to."
    )


def _require_own_memory(runs: Sequence[TracedRun], options: Options) -> None:
    threads = {id for run in runs for id in (run.info.session, *run.threads) if id}
    users = {user for run in runs for user in run.users}
    inputs = options["custom_inputs"] or {}
    given = {f"custom_inputs[{name!r}]": inputs.get(name) for name in _MEMORY_NAMES}
    for option, value in {"actor=": options["actor"], **given}.items():
        if isinstance(value, str) and value in threads | users:
            raise UsageError(
                f"{option} is the traced conversation's own, so going on would write into that "
                "user's memory. Leave it out, or give another."
            )
