import { useRef, useState } from "preact/hooks";
import { AttachButton, paste } from "../files/choosing";
import type { Pane } from "../store";
import { lazy } from "../ui/chunks";
import { IconButton } from "../ui/Icon";
import { Busy, Notice } from "../ui/Notice";
import { isPlainEnter, TextBox } from "../ui/TextBox";
import { once, useView } from "./view";

const Tray = lazy<typeof import("../chunks/attach")>("attach");
const Mentions = lazy<typeof import("../chunks/mentions")>("mentions");

const DOUBLE_PRESS_MS = 500;
const WAITING =
  "A call is waiting for your decision. Use the buttons on its card; your draft is kept.";
const RUNNING = "The agent is still answering. Your draft is kept until it has finished.";
const RESTARTED = "The kernel has restarted or shut down. Run this cell again";
const GONE = `${RESTARTED}: with \`journal=\`, the conversation goes on.`;
const GONE_BUT_KEPT = `${RESTARTED}, and it offers this conversation.`;

export function Composer() {
  const view = useView();
  const panes = view.store.panes.value;
  const { mode, keeps, unkept } = view.store.shell.value ?? {};
  const [isUnkeptRead, setUnkeptRead] = useState(false);
  const refusal = view.refusal.value;
  const isAny = (status: string) => panes.some((pane) => pane.status.value === status);
  const isStale =
    (refusal === WAITING && !isAny("interrupted")) || (refusal === RUNNING && !isAny("running"));
  const isGone = view.store.link.isGone.value;
  // A served page has no cells, and says by itself that its kernel has ended.
  const { _served } = view.look.value;
  const queued = _served ? "Waiting for the server" : "Queued until the running cell ends";
  const notice = isGone && !_served ? (keeps ? GONE_BUT_KEPT : GONE) : isStale ? null : refusal;
  const { problem } = view.attachments;
  function dismiss() {
    problem.value = "";
  }
  return (
    <div class="composer">
      {view.store.link.isQueued.value && !isGone && <Busy>{queued}</Busy>}
      <Notice text={notice} isError={notice !== WAITING && notice !== RUNNING} />
      <Notice text={problem.value}>
        <IconButton icon="close" label="Dismiss" onClick={dismiss} />
      </Notice>
      <Notice text={isUnkeptRead ? null : unkept} isError={false}>
        <IconButton icon="close" label="Dismiss" onClick={() => setUnkeptRead(true)} />
      </Notice>
      <Notice text={isGone ? null : view.store.copyNotice.value} isError={false} />
      {panes.map((pane) => (
        <ConversationNotes key={pane.key} pane={pane} isNamed={panes.length > 1} />
      ))}
      {view.revising.value !== null && (
        <p class="chip">
          Replaces that prompt and what followed it
          <IconButton
            icon="close"
            label="Keep the earlier prompt"
            onClick={() => view.stopRevising()}
          />
        </p>
      )}
      {view.attachments.all.value.length > 0 && <Tray />}
      {mode !== "rerun" && (
        <PromptBox isRunning={isAny("running") && !isGone} isWaiting={isAny("interrupted")} />
      )}
    </div>
  );
}

/** The agent's problem and the tools that are always allowed, which outlast a turn. */
function ConversationNotes({ pane, isNamed }: { pane: Pane; isNamed: boolean }) {
  const view = useView();
  const agent = pane.agent.value;
  return (
    <>
      <Notice text={agent.problem} />
      {agent.alwaysAllowed.map((name) => (
        <p key={name} class="chip">
          Always allowed{isNamed && ` for ${agent.name}`}: <code>{name}</code>
          <IconButton
            icon="close"
            label={`Ask again before ${name}`}
            onClick={() => view.attempt(pane.request({ type: "revoke", name }))}
          />
        </p>
      ))}
    </>
  );
}

export function StopButton() {
  const view = useView();
  function stop(event: MouseEvent) {
    view.stopped = { at: performance.now(), byKey: event.detail === 0 };
    for (const pane of view.store.panes.value) {
      const turn = pane.status.value === "running" && pane.open.value;
      if (turn) view.attempt(pane.request({ type: "stop", turn: turn.index }));
    }
    view.focusNext();
  }
  return <IconButton icon="stop" label="Stop" class="submit" onClick={once(stop)} />;
}

function PromptBox({ isRunning, isWaiting }: { isRunning: boolean; isWaiting: boolean }) {
  const view = useView();
  const { draft, revising, refusal } = view;
  const recalled = useRef(0);
  const isEmpty = () => !draft.value.trim() && view.attachments.all.value.length === 0;

  function submit(byKey: boolean) {
    const { stopped } = view;
    // Send takes Stop's place, and the box takes its focus, so a second press would land here.
    if (stopped?.byKey === byKey && performance.now() - stopped.at < DOUBLE_PRESS_MS) return;
    const text = draft.value;
    if (isEmpty()) return;
    if (isWaiting) refusal.value = WAITING;
    else if (isRunning || view.sending.value !== null) refusal.value = RUNNING;
    else {
      draft.value = "";
      view.send(text, revising.value);
    }
    if (isWaiting) view.actions.value++;
  }

  /** Up and Down walk through earlier prompts, as long as nothing typed would be lost. */
  function recall(event: KeyboardEvent, step: number) {
    const turns = view.store.panes.value[0]?.turns.value ?? [];
    const prompts = ["", ...turns.flatMap((turn) => turn.head.value.prompt || []).reverse()];
    const at = draft.value === "" ? 0 : recalled.current;
    const next = prompts[at + step];
    if (prompts[at] !== draft.value || draft.value.includes("\n") || next === undefined) return;
    event.preventDefault();
    recalled.current = at + step;
    draft.value = next;
  }

  function onKey(event: KeyboardEvent) {
    if (isPlainEnter(event)) {
      event.preventDefault();
      if (!event.repeat) submit(true);
    } else if (event.key === "ArrowUp" && !event.shiftKey) recall(event, 1);
    else if (event.key === "ArrowDown" && !event.shiftKey) recall(event, -1);
  }

  return (
    <div class="prompt-box" onPaste={(event) => paste(event, view)}>
      {/(?<!\w)@/.test(draft.value) && <Mentions />}
      <TextBox
        aria-label="Message"
        placeholder={view.look.value.placeholder || "Ask the agent"}
        value={draft.value}
        onChange={(text) => {
          draft.value = text;
          refusal.value = view.stopped = null;
        }}
        onKey={onKey}
      />
      <AttachButton />
      {isRunning ? (
        <StopButton />
      ) : (
        <IconButton
          icon="up"
          label="Send"
          class={isEmpty() ? "submit empty" : "submit"}
          onClick={once((event) => {
            submit(event.detail === 0);
            view.focusNext();
          })}
        />
      )}
    </div>
  );
}
