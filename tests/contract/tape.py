"""A server that answers with recordings, from the folder that AGENTWIDGET_RECORDINGS names."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

import pytest
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse

REPLAYED = set()
"""Every "folder/name" that a test must play in order to pass."""

_RUN_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|resp_[0-9a-f]{24}")
_CALL_IDS = (re.compile(r"call_\d+_0"), re.compile(r"lc_run--[0-9a-f-]+"))
_STATUS = "/api/invocations/*"
_DURABLE_PROBE = ("durable-langgraph", "probe-bad-id")
_AGENT_INFO = ("mlflow-agent-server", "agent-info")


def root():
    return Path(os.environ["AGENTWIDGET_RECORDINGS"])


def replays(folders, *tapes, also=()):
    """Runs the test for each folder and each tape: the names of recordings, in their order.

    `also` maps further folders to their own tapes.
    """
    cases = [
        (folder, tape.split())
        for group, its_tapes in [(folders, tapes), *dict(also).items()]
        for folder in group.split()
        for tape in its_tapes
    ]
    REPLAYED.update(f"{folder}/{name}" for folder, names in cases for name in names)
    ids = [f"{folder}:{'+'.join(names)}" for folder, names in cases]
    return pytest.mark.parametrize("tape", cases, ids=ids, indirect=True)


@dataclass
class Recording:
    name: str
    method: str
    path: str
    body: object
    answer: str
    status: int
    content_type: str
    is_cut: bool

    @classmethod
    def load(cls, folder, name):
        request = json.loads((root() / folder / f"{name}.request.json").read_bytes())
        answer = (root() / folder / f"{name}.response.txt").read_bytes().decode()
        about = json.loads((root() / folder / "index.json").read_bytes())[name]
        if "call" in request:  # Chunks of predict_stream, to be framed as Model Serving does.
            answer = "".join(f"data: {line}\n\n" for line in [*answer.splitlines(), "[DONE]"])
            request |= {"method": "POST", "path": "/invocations"}
            about = {"status": 200, "content_type": "text/event-stream", "ended": "eof"}
        if name == "probe-durable":  # Some were recorded with a run's id, and are answered alike.
            request["path"] = "/api/invocations/probe"
        sent = (request["method"], request["path"], request["body"])
        is_cut = about["ended"] != "eof"
        return cls(name, *sent, answer, about["status"], about["content_type"], is_cut)

    @property
    def events(self):
        return [json.loads(data) for data in re.findall(r"^data: (\{.*)$", self.answer, re.M)]

    def matches(self, method, path):
        return (method, _route(path)) == (self.method, _route(self.path))


def _route(path):
    path = path.replace("&starting_after=0", "")  # The server's default.
    return _RUN_ID.sub("*", re.sub(r"\?session_id=.*", "", path))


class Tape:
    """A request gets the first unplayed recording of its route, but none from a later POST."""

    def __init__(self, url, folder, names):
        self.url = url
        self.folder = folder
        self.recordings = [Recording.load(folder, name) for name in names]
        self.unplayed = list(self.recordings)
        self.posts = []
        """What the client sent, and what was sent when the answer was recorded."""
        self.unexpected = []
        self._played = []
        is_durable = folder.startswith("durable")
        self._probe = Recording.load(*_DURABLE_PROBE if is_durable else _AGENT_INFO)

    def pause_as_for(self, name):
        """Some resumes were recorded without their pause, so another pause takes their ids."""
        resume = next(recording for recording in self.recordings if recording.name == name)
        for pattern in _CALL_IDS:
            if wanted := pattern.search(json.dumps(resume.body) + resume.answer):
                for earlier in self.recordings[: self.recordings.index(resume)]:
                    earlier.answer = pattern.sub(wanted[0], earlier.answer)

    def assert_sent_as_recorded(self, *keys):
        assert self.posts
        for sent, recorded in self.posts:
            assert {key: sent.get(key) for key in keys} == {key: recorded.get(key) for key in keys}

    async def __call__(self, scope, receive, send):
        request = Request(scope, receive)
        path = request.url.path + (f"?{request.url.query}" if request.url.query else "")
        recording = self._take(request.method, path)
        if recording and request.method == "POST":
            self.posts.append((await request.json(), recording.body))
        response = self._play(recording) if recording else self._improvise(request.method, path)
        await response(scope, receive, send)

    def _take(self, method, path):
        for recording in self.unplayed:
            if recording.matches(method, path):
                self.unplayed.remove(recording)
                self._played.append(recording)
                return recording
            if recording.method == "POST":
                break
        if method == "POST" or _route(path) == _STATUS:
            return None
        return next((r for r in (*self._played, self._probe) if r.matches(method, path)), None)

    def _play(self, recording):
        # The recorded chat page names the tracking server of its day, which is not ours to call.
        answer = re.sub(r"http://127\.0\.0\.1:\d+", self.url, recording.answer)
        headers = {"content-type": recording.content_type}
        if not recording.is_cut:
            return Response(answer, recording.status, headers)

        async def cut():
            yield answer
            raise ConnectionAbortedError

        return StreamingResponse(cut(), recording.status, headers)

    def _improvise(self, method, path):
        """Not every run has its status recorded, but that follows from its events."""
        if _route(path) == _STATUS:
            if self._played[-1].status >= 400:
                return JSONResponse({"detail": "invocation not found"}, 404)
            events = self._played[-1].events
            if {"type": "run.completed"} not in events:
                return JSONResponse({"status": "active"})
            kept = [event.get("message", event) for event in events if _is_output(event)]
            paused = any(event.get("type") == "interrupt" for event in events)
            output = {"output": kept, "status": "interrupted" if paused else "completed"}
            return JSONResponse({"status": "completed", "output": output})
        if method == "POST" and "/mlflow/" not in path:  # Traces are searched in the background.
            self.unexpected.append(path)
        return JSONResponse({"detail": "Not Found"}, 404)


def _is_output(event):
    return event.get("type") in ("message", "interrupt")
