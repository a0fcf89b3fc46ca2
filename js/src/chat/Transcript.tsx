import { Fragment } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Pane } from "../store";
import { lazy } from "../ui/chunks";
import { count } from "../ui/format";
import { Icon } from "../ui/Icon";
import { MoreButton } from "../ui/MoreButton";
import { Busy, Notice } from "../ui/Notice";
import { useAction } from "../ui/requests";
import { useFollowing } from "./following";
import { SendFailure } from "./Retry";
import { TurnRow } from "./Turn";
import { once, useView } from "./view";
import { ViewportContext } from "./viewport";

const Held = lazy<typeof import("../chunks/held")>("held");
const Origin = lazy<typeof import("../chunks/origin")>("origin");

export function Transcript({ pane, isSaved = false }: { pane: Pane; isSaved?: boolean }) {
  const view = useView();
  const waits = pane.status.value === "interrupted";
  const waiting = waits ? pane.open.value?.head.value : undefined;
  const pause = waiting ? `${waiting.index}/${waiting.runCount}` : null;
  const { scroller, isAway, follower } = useFollowing(pause);
  const turns = pane.turns.value;
  const first = turns[0]?.index ?? 0;
  const origin = view.store.shell.value?.origin;
  const earlier = useAction();
  const fromEnd = useRef<number | null>(null);

  useLayoutEffect(() => follower.resume(), [turns.at(-1)]);
  const actions = view.actions.value;
  useLayoutEffect(() => (actions ? follower.follow(true) : undefined), [actions]);
  useLayoutEffect(() => {
    pane.readers += Number(isAway);
    return () => {
      pane.readers -= Number(isAway);
    };
  }, [isAway]);
  useLayoutEffect(() => {
    const box = scroller.current;
    if (box && fromEnd.current !== null) box.scrollTop = box.scrollHeight - fromEnd.current;
    fromEnd.current = null;
  }, [first]);

  const sought = view.sought.value;
  useLayoutEffect(() => {
    if (!sought) return;
    follower.show(scroller.current?.querySelectorAll<HTMLElement>(".turn")[sought.index - first]);
    view.sought.value = null;
  }, [sought]);

  function showEarlier() {
    const box = scroller.current;
    fromEnd.current = box && box.scrollHeight - box.scrollTop;
    earlier.run(() => pane.request({ type: "earlier", before: first }));
  }

  return (
    <div class="transcript">
      <div
        ref={scroller}
        class={pane.status.value === "running" ? "scroll held" : "scroll"}
        data-away={isAway || undefined}
        // The browser's own correction for content that shrinks would look like the reader's scroll.
        style={{ overflowAnchor: isAway && !waits ? "auto" : "none" }}
        role="log"
        aria-live="off"
        aria-label={`Conversation with ${pane.agent.value.name}`}
        // biome-ignore lint/a11y/noNoninteractiveTabindex: The keyboard must be able to scroll it.
        tabIndex={0}
        {...follower.handlers}
      >
        <div class="turns">
          {first > 0 && (
            <MoreButton class="earlier" detail={count(first, "turn")} onClick={showEarlier}>
              Show earlier
            </MoreButton>
          )}
          <Notice text={earlier.error} />
          {origin?.turns === 0 && first === 0 && <Origin origin={origin} />}
          <ViewportContext.Provider value={follower}>
            {turns.map((turn) => (
              <Fragment key={turn.index}>
                <TurnRow {...{ pane, turn, isSaved }} isLast={turn === turns.at(-1)} />
                {origin?.turns === turn.index + 1 && <Origin origin={origin} />}
              </Fragment>
            ))}
          </ViewportContext.Provider>
          <Ending pane={pane} isSaved={isSaved} />
        </div>
      </div>
      {isAway && (
        <button
          type="button"
          class={waits ? "button latest apart" : "button latest"}
          onClick={() => follower.follow(false)}
        >
          <Icon name="down" />
          {waits ? "More below" : "Latest"}
        </button>
      )}
      {waiting && !isSaved && <SendFailure pane={pane} head={waiting} />}
    </div>
  );
}

/** What follows the turns: a prompt on its way, a failure to connect, or what to ask next. */
function Ending({ pane, isSaved }: { pane: Pane; isSaved: boolean }) {
  const view = useView();
  const agent = pane.agent.value;
  const sending = view.sending.value;
  const isEmpty = pane.turns.value.length === 0;
  const isOpen = pane.open.value !== undefined;
  const isChat = view.store.panes.value.length === 1;
  if (sending !== null && !isOpen) {
    return (
      <p class="prompt unsent" dir="auto">
        {sending || "Sending"}
      </p>
    );
  }
  if (agent.failure && (isEmpty || !pane.turns.value.at(-1)?.head.value.isLive)) {
    const connect = () => view.attempt(pane.request({ type: "connect" }));
    return (
      <Notice text={agent.failure}>
        <button type="button" class="button" onClick={connect}>
          Try again
        </button>
      </Notice>
    );
  }
  if (!isEmpty) {
    if (isOpen || isSaved) return null;
    if (agent.isRecording) return <Suggestions pane={pane} />;
    const offered = pane.turns.value.at(-1)?.head.value.suggestions;
    return offered?.length ? <Prompts class="suggestions next" prompts={offered} /> : null;
  }
  const invitation = isChat ? "Ask anything to begin." : "Its answer appears here.";
  return (
    <div class="welcome">
      {agent.isConnecting ? (
        <Busy>Finding the agent</Busy>
      ) : (
        <p dir="auto">{agent.intro ?? invitation}</p>
      )}
      {isChat && <Suggestions pane={pane} />}
      {isChat && agent.listsConversations && <Held pane={pane} />}
    </div>
  );
}

export function Suggestions({ pane }: { pane: Pane }) {
  const prompts = useView().look.value.suggestions ?? pane.agent.value.suggestions;
  return <Prompts class="suggestions" prompts={prompts} />;
}

function Prompts({ prompts, class: name }: { prompts: string[]; class: string }) {
  const view = useView();
  return (
    <div class={name}>
      {prompts.slice(0, 8).map((prompt) => (
        <button
          key={prompt}
          type="button"
          class="button"
          dir="auto"
          onClick={once(() => {
            // Files that have words of their own wait for those.
            const hasFiles = !view.draft.value.trim() && view.revising.value === null;
            if (view.sending.value === null) view.send(prompt, null, hasFiles);
            view.focusNext();
          })}
        >
          {prompt}
        </button>
      ))}
    </div>
  );
}
