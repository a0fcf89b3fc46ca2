import { useChoice } from "../panels/choice";
import type { Origin } from "../protocol";
import { Notice } from "../ui/Notice";
import { useView } from "./view";

/** The line below the turns that a conversation began with. */
export function OriginNote({ origin }: { origin: Origin }) {
  const view = useView();
  const { choose, error } = useChoice();
  const { original } = origin;
  function pickAgent() {
    view.sheet.value = "fork";
  }
  return (
    <div class="origin">
      <p>
        {origin.text}{" "}
        {original !== null && (
          <button
            type="button"
            class="text-button"
            onClick={() => choose({ type: "switch", to: original })}
          >
            Show the original
          </button>
        )}{" "}
        {origin.canMove && (
          <button type="button" class="text-button" onClick={pickAgent}>
            Use another agent
          </button>
        )}
      </p>
      <Notice text={error} />
    </div>
  );
}
