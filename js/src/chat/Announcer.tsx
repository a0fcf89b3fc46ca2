import { useRef } from "preact/hooks";
import type { Status } from "../protocol";
import { useView } from "./view";

const SAID: Record<Status, string> = {
  running: "The agent is working",
  interrupted: "The agent waits for your decision",
  completed: "The reply is finished",
  failed: "The reply did not finish",
  stopped: "The reply was ended early",
};

/** Tells screen readers how a turn ends, instead of reading out every delta. */
export function Announcer() {
  const panes = useView().store.panes.value;
  const said = panes
    .map((pane) => {
      const status = pane.status.value;
      const name = panes.length > 1 ? `${pane.agent.value.name}: ` : "";
      return status ? `${name}${SAID[status]}.` : "";
    })
    .join(" ");
  // A reply that is over within one message still has to change the text.
  const turns = panes.map((pane) => pane.turns.value.at(-1)?.index ?? -1).join();
  const opening = useRef<string | null>(said + turns);
  if (opening.current !== said + turns) opening.current = null;
  return (
    <div class="unseen" role="status">
      {opening.current === null && <p key={turns}>{said}</p>}
    </div>
  );
}
