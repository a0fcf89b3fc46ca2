import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { once, useView } from "../chat/view";
import type { Approval, CallPart, Choice, DecisionKind } from "../protocol";
import type { Pane } from "../store";
import { Icon } from "../ui/Icon";
import { Notice } from "../ui/Notice";
import { useAction } from "../ui/requests";
import { isPlainEnter, TextBox } from "../ui/TextBox";
import { changedFields, problemWith, startingText } from "./edits";
import { FieldEditor, Fields } from "./Fields";
import { revealed } from "./revealed";

interface Props {
  pane: Pane;
  call: CallPart;
  approval: Approval;
}

/** A call that waits. Whatever the person decides names its key, and no other call's. */
export function Card({ pane, call, approval }: Props) {
  const view = useView();
  const { allowed, isQuestion, description } = approval;
  const { key } = call;
  const name = pane.nameOf(call);
  const card = useRef<HTMLFieldSetElement>(null);
  const box = useRef<HTMLTextAreaElement>(null);
  const [text, setText] = useState("");
  const [texts, setTexts] = useState(view.edits.get(name) ?? null);
  const [always, setAlways] = useState(false);
  const [hint, setHint] = useState<string>();
  const [wantsJson, setWantsJson] = useState<boolean>();
  const action = useAction();
  const mayBeJson = isQuestion && !problemWith("any", text);
  // As text, "false" would count as a yes. A number may well be a code, such as a postal one.
  const asJson = mayBeJson && (wantsJson ?? /^\s*[[{tf]/.test(text));

  function choice(decision: DecisionKind): Choice | null {
    if (decision !== "approve") return { key, decision, text, asJson };
    const edits = changedFields(call.fields, texts ?? []);
    if (!edits) return null;
    if (Object.keys(edits).length > 0 || !allowed.includes("approve")) {
      return { key, decision: "edit", edits };
    }
    return { key, decision, always };
  }

  async function decide(decision: DecisionKind) {
    const made = choice(decision);
    if (decision === "respond" && !text.trim()) {
      setHint("Write your answer first.");
      box.current?.focus({ preventScroll: true });
    } else if (!made) {
      card.current?.querySelector<HTMLElement>("[aria-invalid=true]")?.focus();
    } else {
      card.current?.focus({ preventScroll: true });
      view.actions.value++;
      view.edits.set(name, texts);
      await action.run(() => pane.request({ type: "decide", choices: [made] }));
    }
  }

  useLayoutEffect(() => {
    view.cards.set(name, choice);
  });
  useLayoutEffect(() => {
    const element = card.current;
    return () => {
      view.cards.delete(name);
      if (element?.contains(view.root.activeElement)) queueMicrotask(() => view.focusNext());
    };
  }, []);
  useLayoutEffect(() => {
    if (texts) card.current?.querySelector("textarea")?.focus({ preventScroll: true });
  }, [texts !== null]);

  const button = (label: string, act: () => void, style = "") => (
    <button type="button" class={`button ${style}`} disabled={action.isBusy} onClick={once(act)}>
      {label}
    </button>
  );
  const may = (kind: DecisionKind) => allowed.includes(kind);
  const uses = [may("reject") && "a reason to reject", may("respond") && "a response"];
  const purpose = isQuestion ? "Your answer" : `Optional: ${uses.filter(Boolean).join(", or ")}`;
  return (
    <fieldset
      ref={card}
      class="card"
      tabIndex={-1}
      aria-label={isQuestion ? "Question" : `Decide on ${call.name}`}
    >
      <div class="card-title">
        <Icon name={isQuestion ? "note" : "shield"} />
        {!isQuestion && <code>{revealed(call.name)}</code>}
        <span class="badge">{isQuestion ? "The agent asks" : "Needs your decision"}</span>
      </div>
      {description && (
        <p class={isQuestion ? "question" : "description"} dir="auto">
          {revealed(description)}
        </p>
      )}
      {texts ? (
        <FieldEditor fields={call.fields} texts={texts} onChange={setTexts} />
      ) : (
        <Fields fields={call.fields} />
      )}
      <Notice text={approval.note} isError={false} />
      {!texts && uses.some(Boolean) && (
        <TextBox
          box={box}
          class="input"
          aria-label={isQuestion ? "Your answer" : "Reason or response"}
          placeholder={purpose}
          value={text}
          onChange={(value) => {
            setText(value);
            setHint(undefined);
          }}
          onKey={(event) => {
            if (!isQuestion || !isPlainEnter(event)) return;
            event.preventDefault();
            decide("respond");
          }}
        />
      )}
      <Notice text={hint ?? action.error} />
      <div class="choices">
        {(may("approve") || texts) && button("Approve", () => decide("approve"), "primary")}
        {texts && button("Cancel", () => setTexts(null))}
        {!texts && may("edit") && button("Edit", () => setTexts(call.fields.map(startingText)))}
        {!texts && may("reject") && button("Reject", () => decide("reject"), "danger")}
        {!texts &&
          may("respond") &&
          button("Respond", () => decide("respond"), isQuestion ? "primary" : "")}
        {mayBeJson && <Tick label="As JSON" isOn={asJson} set={setWantsJson} />}
        {!texts && may("approve") && (
          <Tick label="Always allow this tool in this conversation" isOn={always} set={setAlways} />
        )}
      </div>
    </fieldset>
  );
}

function Tick({ label, isOn, set }: { label: string; isOn: boolean; set(isOn: boolean): void }) {
  return (
    <label class="tick">
      <input type="checkbox" checked={isOn} onChange={() => set(!isOn)} />
      {label}
    </label>
  );
}
