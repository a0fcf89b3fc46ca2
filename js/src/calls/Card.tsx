import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { once, useView } from "../chat/view";
import type { DecisionKind, EarlierRun } from "../protocol";
import type { Pane } from "../store";
import { moment } from "../ui/format";
import { Icon, type IconName } from "../ui/Icon";
import { Notice } from "../ui/Notice";
import { useAction } from "../ui/requests";
import { isPlainEnter, TextBox } from "../ui/TextBox";
import { Confirm } from "./Confirm";
import type { Draft } from "./drafts";
import { FieldEditor, Fields } from "./Fields";
import { Form, type GatedCall, send, VERBS } from "./form";
import { revealed } from "./revealed";
import { Unsent } from "./Unsent";

type Act = "approve" | "reject" | "respond" | "cancel";

const ICONS: Record<DecisionKind, IconName> = {
  approve: "check",
  edit: "check",
  reject: "close",
  respond: "note",
};

/**
 * A call whose decision has not been sent. Whatever the person decides names its key and revision.
 * It keeps its size once it is decided, so that no other card's button comes under the pointer.
 */
export function Card({ pane, call }: { pane: Pane; call: GatedCall }) {
  const view = useView();
  const { allowed, isQuestion, description, decision, verdict, note, ranBefore } = call.approval;
  const form = new Form(pane, call);
  const { edits, always = false } = form.draft;
  const card = useRef<HTMLFieldSetElement>(null);
  const box = useRef<HTMLTextAreaElement>(null);
  const wantsFocus = useRef(false);
  const [hint, setHint] = useState<string>();
  const [asking, setAsking] = useState<Act>();
  const action = useAction();
  const isFixed = decision !== null || action.isBusy === true;
  const focus = (selector: string) =>
    card.current?.querySelector<HTMLElement>(selector)?.focus({ preventScroll: true });

  function change(changes: Draft) {
    form.change(changes);
    setHint(undefined);
    setAsking(undefined);
    action.clear();
  }

  function question(act: Act) {
    if (act === "cancel") return form.hasNewEdit ? "Discard what you changed?" : null;
    const loss = form.loss(act);
    return loss && `${VERBS[act]} does not send ${loss}.`;
  }

  function attempt(act: Act) {
    if (act === "respond" && !form.text.trim()) {
      setHint("Write your answer first.");
      box.current?.focus({ preventScroll: true });
    } else if (act === "approve" && !form.choice(act)) focus("[aria-invalid=true]");
    else if (question(act)) setAsking(act);
    else carryOut(act);
  }

  function carryOut(act: Act) {
    card.current?.focus({ preventScroll: true });
    setAsking(undefined);
    if (act === "cancel") change({ edits: undefined });
    else action.run(() => send(pane, [form], act));
  }

  function edit() {
    wantsFocus.current = true;
    change({ edits: {} });
  }

  function undo() {
    card.current?.focus({ preventScroll: true });
    action.run(() => pane.request({ type: "undo", key: call.key }));
  }

  useLayoutEffect(() => {
    const element = card.current;
    return () => {
      if (element?.contains(view.root.activeElement)) queueMicrotask(() => view.focusNext());
    };
  }, []);
  useLayoutEffect(() => {
    if (wantsFocus.current) focus(".editing textarea");
    wantsFocus.current = false;
  });

  const button = (label: string, act: () => void, style = "") => (
    <button
      key={label}
      type="button"
      class={`button acts ${style}`}
      disabled={isFixed}
      onClick={once(act)}
    >
      {label}
    </button>
  );
  const may = (kind: DecisionKind) => allowed.includes(kind);
  const uses = [may("reject") && "a reason to reject", may("respond") && "a response"];
  const purpose = isQuestion ? "Your answer" : `Optional: ${uses.filter(Boolean).join(", or ")}`;
  const asked = asking && !decision && question(asking);
  return (
    <fieldset
      ref={card}
      class={decision ? `proposal decided ${decision}` : "proposal card"}
      tabIndex={-1}
      aria-label={isQuestion ? "Question" : `${decision ? "Decided" : "Decide"} on ${call.name}`}
    >
      <div class="card-title">
        <Icon name={decision ? ICONS[decision] : isQuestion ? "note" : "shield"} />
        {!isQuestion && <code>{revealed(call.name)}</code>}
        {!isQuestion && <span class="gist" data-text={form.gist} aria-hidden="true" />}
        <span class="badge">{isQuestion ? "The agent asks" : "Needs your decision"}</span>
        {decision && (
          <button type="button" class="text-button undo" onClick={once(undo)}>
            Undo
          </button>
        )}
      </div>
      {ranBefore && <RanBefore run={ranBefore} />}
      {description && (
        <p class={isQuestion ? "question" : "description"} dir="auto">
          {revealed(description)}
        </p>
      )}
      {edits ? (
        <FieldEditor
          {...{ edits, isFixed }}
          fields={call.fields}
          onChange={(edits) => change({ edits })}
        />
      ) : (
        <Fields fields={call.fields} />
      )}
      <Notice text={note} isError={false} />
      {uses.some(Boolean) && (
        <TextBox
          box={box}
          class="input said"
          aria-label={isQuestion ? "Your answer" : "Reason or response"}
          placeholder={decision ? "Nothing is sent until every call is decided" : purpose}
          readOnly={isFixed}
          value={form.text}
          onChange={(text) => change({ text })}
          onKey={(event) => {
            if (!isQuestion || !isPlainEnter(event) || isFixed) return;
            event.preventDefault();
            attempt("respond");
          }}
        />
      )}
      <div class="choices">
        {(may("approve") || edits || form.hasKeptEdit) &&
          button("Approve", () => attempt("approve"), "primary")}
        {edits && button("Cancel", () => attempt("cancel"), "mild")}
        {!edits && may("edit") && button("Edit", edit, "mild")}
        {may("reject") && button("Reject", () => attempt("reject"), "danger")}
        {may("respond") && button("Respond", () => attempt("respond"), isQuestion ? "primary" : "")}
        {form.mayBeJson && (
          <Tick label="As JSON" isOn={form.asJson} set={(asJson) => change({ asJson })} />
        )}
        {may("approve") && (
          <Tick
            label="Always allow this tool in this conversation"
            isOn={always}
            set={(always) => isFixed || change({ always })}
          />
        )}
        {decision && (
          <p class={`verdict ${decision}`}>
            <strong>{verdict}</strong>
          </p>
        )}
        {asked && (
          <Confirm
            question={asked}
            yes={asking === "cancel" ? "Discard" : `${VERBS[asking]} anyway`}
            onYes={() => carryOut(asking)}
            onClose={() => setAsking(undefined)}
          />
        )}
      </div>
      <Notice text={hint ?? action.error} />
      {decision && <Unsent pane={pane} call={call} />}
    </fieldset>
  );
}

function RanBefore({ run: { at, returned } }: { run: EarlierRun }) {
  return (
    <p class="caution">
      <Icon name="retry" />
      <span>
        This tool {returned ? "already ran" : "may have run"} for this prompt
        {at > 0 && `, ${moment(at)}`}. Approve runs it again.
      </span>
    </p>
  );
}

function Tick({ label, isOn, set }: { label: string; isOn: boolean; set(isOn: boolean): void }) {
  return (
    <label class="tick acts">
      <input type="checkbox" checked={isOn} onChange={() => set(!isOn)} />
      {label}
    </label>
  );
}
