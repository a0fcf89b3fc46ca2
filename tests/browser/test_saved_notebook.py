"""The notebook's file holds the conversation. tests/hosts has more cases, and more hosts."""

from .saving import go_on_after_a_reload


def test_the_file_is_current_after_a_reload(lab):
    go_on_after_a_reload(lab, lab.show("AgentChat('demo')"))
