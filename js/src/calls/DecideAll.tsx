import { once, useView } from "../chat/view";
import type { Pane, Turn } from "../store";
import { Notice } from "../ui/Notice";
import { useAction } from "../ui/requests";

/** Decides every waiting call as its own card would, edits and reasons included. */
export function DecideAll({ pane, turn }: { pane: Pane; turn: Turn }) {
  const view = useView();
  const action = useAction();
  const waiting = turn.parts.value.flatMap(({ value: part }) =>
    part.kind === "call" && part.approval?.isOpen && !part.approval.decision ? part : [],
  );
  const shared = (["approve", "reject"] as const).filter((decision) =>
    waiting.every(({ approval }) => approval?.allowed.includes(decision)),
  );
  if (waiting.length < 2 || shared.length === 0) return null;

  async function decide(decision: "approve" | "reject") {
    const choices = waiting.flatMap((call) => view.cards.get(pane.nameOf(call))?.(decision) ?? []);
    if (choices.length < waiting.length) throw new Error("An edit is not valid. Correct it first.");
    view.actions.value++;
    await pane.request({ type: "decide", choices });
    view.focusNext();
  }

  return (
    <div class="choices all">
      <span class="muted">{waiting.length} calls wait</span>
      {shared.map((decision) => (
        <button
          key={decision}
          type="button"
          class={decision === "approve" ? "button" : "button danger"}
          disabled={action.isBusy}
          onClick={once(() => action.run(() => decide(decision)))}
        >
          {decision === "approve" ? "Approve all" : "Reject all"}
        </button>
      ))}
      <Notice text={action.error} />
    </div>
  );
}
