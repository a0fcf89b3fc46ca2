import { StopButton } from "../chat/Composer";
import { Identity } from "../chat/Header";
import { Suggestions, Transcript } from "../chat/Transcript";
import { useView } from "../chat/view";
import { lazy } from "../ui/chunks";
import { Notice } from "../ui/Notice";

const Differences = lazy<typeof import("../chunks/differences")>("differences");

export function Comparison() {
  const view = useView();
  const { mode, rounds = [], labels = [], problem } = view.store.shell.value ?? {};
  const panes = view.store.panes.value;
  const isRunning = panes.some((pane) => pane.status.value === "running");
  const goOn = () => view.attempt(view.store.request({ type: "continue" }));
  return (
    <>
      <div class="columns">
        {panes.map((pane, at) => {
          const isSaved = mode === "rerun" && at === 0;
          return (
            <div key={pane.key} class="column">
              <div class="column-title">
                <Identity pane={pane} />
                {labels[at] && (
                  <span class="badge" title={labels[at]}>
                    {labels[at]}
                  </span>
                )}
                {mode === "rerun" && !isSaved && isRunning && <StopButton />}
              </div>
              <Transcript pane={pane} isSaved={isSaved} />
            </div>
          );
        })}
      </div>
      <Notice text={problem}>
        <button type="button" class="button" onClick={goOn}>
          Continue
        </button>
      </Notice>
      {rounds.length > 0 && <Differences key={panes[0]?.key} rounds={rounds} />}
      {rounds.length === 0 && mode === "compare" && panes[0] && <Suggestions pane={panes[0]} />}
    </>
  );
}
