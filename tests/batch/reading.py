"""Short ways to look at a batch's rows, and at what an agent was asked."""


def column(rows, name):
    return [row[name] for row in rows]


def prompts(agent):
    """The last message of each run of a scripted MLflow agent, sorted."""
    return sorted(str(request["messages"][-1].get("content")) for request in agent.requests)


def echo(messages):
    return f"Re: {messages[-1]['content']}"
