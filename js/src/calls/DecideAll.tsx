import { useState } from "preact/hooks";
import { once, useView } from "../chat/view";
import type { Pane, Turn } from "../store";
import { Notice } from "../ui/Notice";
import { useAction } from "../ui/requests";
import { Confirm } from "./Confirm";
import { Form, INVALID_EDIT, isOpen, send, VERBS } from "./form";

type Decision = "approve" | "reject";

/** Decides every waiting call as its own card would, edits and reasons included. */
export function DecideAll({ pane, turn }: { pane: Pane; turn: Turn }) {
  const view = useView();
  const action = useAction();
  const [asking, setAsking] = useState<Decision>();
  const cards = turn.parts.value.flatMap(({ value: part }) =>
    part.kind === "call" && isOpen(part) && part.approval.canUndo ? new Form(pane, part) : [],
  );
  const forms = cards.filter(({ call }) => !call.approval.decision);
  const shared = (["approve", "reject"] as const).filter(
    (decision) =>
      forms.length > 1 && forms.every(({ call }) => call.approval.allowed.includes(decision)),
  );
  // The row stays to the last decision, or the cards would move when it went.
  if (cards.length < 2) return null;

  function question(decision: Decision) {
    const losses = forms.flatMap((form) => {
      const { name, approval } = form.call;
      const kept = approval.draft?.decision;
      const isReversed = decision === "approve" && kept === "reject";
      const loss = form.loss(decision) ?? (isReversed && "your rejection");
      return loss ? `${loss} on ${name}` : [];
    });
    if (losses.length === 0) return null;
    const rest = losses.length > 2 ? `, or ${losses.length - 2} more` : "";
    return `${VERBS[decision]} all does not send ${losses.slice(0, 2).join(", or ")}${rest}.`;
  }

  async function carryOut(decision: Decision) {
    setAsking(undefined);
    if (await action.run(() => send(pane, forms, decision))) view.focusNext();
  }

  const asked = asking && shared.includes(asking) && question(asking);
  const isCorrected =
    action.error === INVALID_EDIT && forms.every((form) => form.choice("approve"));
  return (
    <>
      <div class="choices all">
        <span class="muted">
          {forms.length > 1
            ? `${forms.length} calls wait`
            : `${cards.length - forms.length} of ${cards.length} calls decided`}
        </span>
        {shared.map((decision) => (
          <button
            key={decision}
            type="button"
            class={decision === "approve" ? "button acts" : "button acts danger"}
            disabled={action.isBusy}
            onClick={once(() => (question(decision) ? setAsking(decision) : carryOut(decision)))}
          >
            {VERBS[decision]} all
          </button>
        ))}
        {asked && (
          <Confirm
            question={asked}
            yes={`${VERBS[asking]} anyway`}
            onYes={() => carryOut(asking)}
            onClose={() => setAsking(undefined)}
          />
        )}
      </div>
      <Notice text={isCorrected ? null : action.error} />
    </>
  );
}
