"""What workbench.ipynb needs in place of production: an agent, its server and a complaint."""

import json
import re
import time
import uuid

from local_servers import start_app, start_mlflow  # It quiets MLflow, so it comes first.

# isort: split
import mlflow
from mlflow.genai.agent_server import AgentServer, stream
from mlflow.pyfunc import ResponsesAgent

from agentwidget import Session

_ORDERS = {1041: "shipped, and arrives on Friday", 1042: "packed, and leaves on Monday"}


@mlflow.trace(span_type="TOOL")
def lookup_order(order_id):
    time.sleep(0.2)
    return _ORDERS.get(order_id, "unknown")


@mlflow.trace(span_type="LLM")
def write_answer(order_id, state):
    time.sleep(0.3)
    return f"Order {order_id} is {state}."


class ShopAgent(ResponsesAgent):
    """A scripted support agent. `pick_order` chooses among the order numbers in the prompts."""

    def __init__(self, pick_order):
        self.pick_order = pick_order

    def predict(self, request):
        events = self.predict_stream(request)
        return {"output": [event.item for event in events if hasattr(event, "item")]}

    def predict_stream(self, request):
        prompts = [
            str(item.content) for item in request.input if getattr(item, "role", "") == "user"
        ]
        text, id = "Which order do you mean? Try 1041 or 1042.", uuid.uuid4().hex
        if numbers := [int(number) for number in re.findall(r"\d{4}", " ".join(prompts))]:
            order_id, call = self.pick_order(numbers), uuid.uuid4().hex
            arguments = json.dumps({"order_id": order_id})
            yield _done(self.create_function_call_item(call, call, "lookup_order", arguments))
            state = lookup_order(order_id)
            yield _done(self.create_function_call_output_item(call, state))
            text = write_answer(order_id, state)
        for word in re.findall(r" ?[^ ]+", text):
            yield self.create_text_delta(word, id)
        yield _done(self.create_text_output_item(text, id))


def _done(item):
    return {"type": "response.output_item.done", "item": item}


_deployed = ShopAgent(pick_order=lambda numbers: numbers[0])


@stream()
def _answer(request):
    if request.context and (session := request.context.conversation_id):
        mlflow.update_current_trace(metadata={"mlflow.trace.session": session})
    yield from _deployed.predict_stream(request)


def start_production():
    """The URL of the deployed agent, whose traces go to a new MLflow server."""
    mlflow.set_tracking_uri(start_mlflow())
    mlflow.set_experiment(experiment_id=mlflow.create_experiment("shop"))
    mlflow.tracing.disable_notebook_display()  # Or MLflow draws its own page below each cell.
    return start_app(AgentServer("ResponsesAgent").app)


def complaint(url):
    """Plays a customer who gets a wrong answer, and gives the id of that answer's trace."""
    with Session(url, actor="ada@example.com") as customer:
        customer.ask("Where is order 1041?").trace()
        turn = customer.ask("And order 1042?")
        turn.feedback(False, comment="That is not the order that I asked about.")
        return turn.trace().info.trace_id
