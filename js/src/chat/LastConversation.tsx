import { useChoice } from "../panels/choice";
import type { KeptView } from "../protocol";
import { count, day, unmarked } from "../ui/format";
import { Notice } from "../ui/Notice";

/** The offer to go on with the conversation that this cell had before. */
export function LastConversation({ last }: { last: KeptView }) {
  const { choose, error } = useChoice();
  const { name, title, turns, status, updated } = last;
  return (
    <div class="last debug">
      <button type="button" class="option" onClick={() => choose({ type: "open", name })}>
        <span class="resume">Continue</span>
        <strong dir="auto">{unmarked(title)}</strong>
        {status === "interrupted" && <span class="badge">needs a decision</span>}
        <span class="muted">
          {count(turns, "turn")} · {day(updated)}
        </span>
      </button>
      <Notice text={error} />
    </div>
  );
}
