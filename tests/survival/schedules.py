"""One conversation under a schedule of faults. The survival benchmark runs these too."""

from agentwidget import Approve, Reject, Session
from tests.standins.fault_proxy import Fault, FaultProxy, refusal
from tests.widget.page import find_agent

from .snapshot import snapshot

EXPECTED_TOOLS = {"lookup_order": 2, "refund_order": 1}


def random_fault(random):
    def at():
        return random.randint(0, random.choice([200, 800, 2500]))

    def sometimes(value):
        return value if random.random() < 0.4 else None

    match random.randint(0, 11):
        case 0:
            return Fault()
        case 1:
            return Fault(deliveries=0)
        case 2:
            return Fault(cut=-random.randint(1, 60))
        case 3:
            return Fault(status=random.choice([502, 504]), deliveries=random.randint(0, 1))
        case 4:
            return refusal(random.choice([429, 503]), retry_after="0")
    return Fault(
        deliveries=random.choice([1, 1, 1, 2]),
        cut=at() if random.random() < 0.7 else None,
        tidy=random.random() < 0.5,
        stall=sometimes((at(), random.randint(1, 50) / 1000)),
        split=sometimes(random.choice([1, 7, 64])),
        repeat=sometimes(at()),
    )


def after_the_id(fault):
    """A LongRunning run is found again only once its first frame is through."""
    cut = None if fault.cut is None else 400 + abs(fault.cut)
    return Fault(
        cut=cut, tidy=fault.tidy, stall=fault.stall, split=fault.split, repeat=fault.repeat
    )


def converse(url, schedule, *, kind, mode="stream"):
    """The transcript of three requests, each met by its own list of faults in `schedule`."""
    with FaultProxy(url) as proxy, Session(proxy.url, mode=mode, actor="ada") as session:
        find_agent(session)
        steps = [
            lambda: session.ask("Where is my order? żółć 😀"),
            lambda: session.ask("mixed"),
            lambda: session.resume([Approve(), Reject("No")]),
        ]
        for step, faults in zip(steps, schedule, strict=True):
            proxy.faults.clear()
            proxy.faults += faults
            if faults and kind == "long-running":
                proxy.faults[0] = after_the_id(faults[0])
            step()
        return snapshot(session)
