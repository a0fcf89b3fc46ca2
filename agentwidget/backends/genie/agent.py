"""Connects to a Genie Agent."""

from __future__ import annotations

from functools import partial
from typing import Any

from ...conversation import events as ev
from ...conversation.errors import AgentError, UsageError
from ...conversation.parts import Call
from ...transport.json_access import items, text_at
from ...transport.run_context import RunContext
from ...workspace.catalog import GenieAgent
from ..base import Address, Agent
from ..options import Options
from ..server import Hosted, is_hosted
from .api import RATINGS, GenieApi, MessageId
from .backend import GenieBackend
from .question import NO_FILES
from .recall import latest_conversations, recall
from .results import ResultFetcher


def locate(target: object) -> Address | None:
    if is_hosted(target, GenieAgent):
        return Address(target.record.name, partial(_connect, target))
    return None


def _connect(found: Hosted[GenieAgent], options: Options) -> Agent:
    record, workspace = found.record, found.workspace
    protocol = options["protocol"] or found.target.protocol or "chat"
    if protocol == "invocations":
        raise UsageError(
            'Genie has no protocol="invocations". Leave it out for chat mode, or pass "responses" '
            "for Agent mode."
        )
    subject = f"the Genie Agent {record.name}"
    http = workspace.http(f"CAN RUN on {subject}, and CAN USE on its SQL warehouse", subject)
    api = GenieApi(http, record.id)
    backend = GenieBackend(api, agent_mode=protocol == "responses")
    details = _details(api)
    samples = items(details, "definition", "config", "sample_questions")
    return Agent(
        backend=backend,
        name=record.name,
        kind="Genie Agent, in Agent mode" if backend.agent_mode else "Genie Agent",
        protocol=protocol,
        keeps_history=True,
        takes_text_history=True,
        keeps_runs=True,
        names_conversations=True,
        intro=record.description or None,
        suggestions=[question for each in samples if (question := text_at(each, "question"))],
        links={"Open in Genie": workspace.page(f"/genie/rooms/{record.id}")},
        user=found.user,
        deployment=text_at(details, "etag"),
        recall=partial(recall, api, agent_mode=backend.agent_mode),
        conversations=partial(latest_conversations, api),
        refuses_file=NO_FILES.refusal,
        cancel=backend.cancel,
        fetch_result=partial(_fetch_result, api),
        send_feedback=partial(_send_feedback, api),
        close=http.close,
    )


def _details(api: GenieApi) -> Any:
    """The agent's sample questions and its version. Asking works without them."""
    try:
        return api.http.get(api.agent_path())
    except AgentError:
        return None


def _fetch_result(api: GenieApi, call: Call, context: RunContext) -> ev.ResultRevised:
    return ResultFetcher(api, MessageId.parse(call.result_handle or ""), context).whole(call)


def _send_feedback(api: GenieApi, handle: str, rating: ev.Rated) -> None:
    """Genie has no field for a corrected answer, so that goes into the comment."""
    body = {"rating": RATINGS[rating.value]}
    correction = rating.correction and f"Expected answer: {rating.correction}"
    if comment := "\n\n".join(filter(None, [rating.comment, correction])):
        body["comment"] = comment
    api.http.call("POST", api.message_path(MessageId.parse(handle), "feedback"), body=body)
