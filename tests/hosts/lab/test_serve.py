"""`agentwidget serve` as a Databricks app, with two visitors. tests/hosts has the rest."""

from playwright.sync_api import expect

from tests.serve.running import APP, Visitor, forwarded, served
from tests.standins.workspace import FakeWorkspace


def test_two_visitors_each_act_as_themselves(browser, durable):
    with FakeWorkspace() as workspace:
        app = workspace.add_app("shop", durable.app)
        tokens = {name: workspace.issue_token() for name in ("ada@example.com", "kim@example.com")}
        with (
            served("apps/shop", **workspace.env(), **APP) as server,
            browser.new_context() as first,
            browser.new_context() as second,
        ):
            for context, signed_in in zip((first, second), tokens.items(), strict=True):
                context.set_extra_http_headers(forwarded(*signed_in))
            ada, kim = Visitor(first, server.url), Visitor(second, server.url)
            ada.ask("My salary")
            kim.ask("refund", until="interrupted")
            kim.button("Approve").click()
            expect(kim.root).to_contain_text("Approved by kim@example.com")
            kim.reaches("completed")

            actors = [post["input"]["actor"] for post in durable.posts]
            sent = [request.token for request in app.requests if request.method == "POST"]
            assert actors == ["ada@example.com", "kim@example.com", "kim@example.com"]
            assert sent == [tokens[actor] for actor in actors]
            assert "My salary" in ada.received and "My salary" not in kim.received
            assert not any(t in ada.received + kim.received + server.log for t in tokens.values())
            assert all(url.startswith((server.url, "blob:")) for url in kim.requested)
            expect(kim.button("Settings")).to_be_hidden()

            statuses = [
                first.request.get(f"{server.url}api/kernels/{visitor.kernel}").status
                for visitor in (ada, kim)
            ]
            assert statuses == [200, 403]
