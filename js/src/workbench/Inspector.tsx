import { useState } from "preact/hooks";
import { CodeBlock } from "../markdown/Code";
import type { GraphStep, Head, Inspection, RawEvent, RunInspection } from "../protocol";
import type { Pane } from "../store";
import { Fold } from "../ui/Fold";
import { count } from "../ui/format";
import { MoreButton } from "../ui/MoreButton";
import { Notice, Pending } from "../ui/Notice";
import { useAction, useQuery } from "../ui/requests";
import { Scroller } from "../ui/Scroller";
import { ClipBlock } from "./Clip";

interface Props {
  pane: Pane;
  head: Head;
}

const PAGE = 200;

export function Inspector({ pane, head }: Props) {
  const { value, error } = useQuery(
    () => pane.request<Inspection>({ type: "inspect", turn: head.index }),
    [head.seconds],
  );
  const [runAt, setRunAt] = useState(0);
  const [chosen, setTab] = useState<string>();
  const run = value?.runs[runAt];
  if (!value || !run) {
    const problem = error ?? (value && "This turn made no request.");
    return (
      <div class="panel debug">
        <Pending error={problem}>Loading</Pending>
      </div>
    );
  }
  const tabs = [
    ...(run.request ? ["Request"] : []),
    ...(run.steps.length ? ["State"] : []),
    "Events",
    ...(value.custom_outputs ? ["Custom outputs"] : []),
    ...(value.unknown_events ? ["Unknown events"] : []),
    ...run.snippets.map(({ label }) => label),
  ];
  const tab = tabs.find((name) => name === chosen) ?? tabs[0];
  const snippet = run.snippets.find(({ label }) => label === tab);
  return (
    <div class="panel debug">
      <div class="tabs">
        {tabs.map((name) => (
          <button key={name} type="button" aria-pressed={name === tab} onClick={() => setTab(name)}>
            {name}
          </button>
        ))}
        {value.runs.length > 1 && (
          <select
            class="input"
            aria-label="Run"
            value={runAt}
            onChange={(event) => setRunAt(event.currentTarget.selectedIndex)}
          >
            {value.runs.map((_, at) => (
              <option key={at} value={at}>
                Run {at + 1}
              </option>
            ))}
          </select>
        )}
      </div>
      {run.note && tab !== "State" && <p class="muted">{run.note}</p>}
      {tab === "Request" && run.request && (
        <>
          <pre>
            {[
              `${run.request.method} ${run.request.url}`,
              ...Object.entries(run.request.headers).map((pair) => pair.join(": ")),
            ].join("\n")}
          </pre>
          <ClipBlock label="JSON" clip={run.request.body} />
        </>
      )}
      {tab === "State" && <Steps key={run.run} steps={run.steps} />}
      {tab === "Events" && <Events key={`${run.run} ${run.total}`} {...{ pane, head, run }} />}
      {tab === "Custom outputs" && <ClipBlock label="JSON" clip={value.custom_outputs} />}
      {tab === "Unknown events" && <ClipBlock label="JSON" clip={value.unknown_events} />}
      {snippet && <CodeBlock {...snippet} />}
    </div>
  );
}

function Steps({ steps }: { steps: GraphStep[] }) {
  const leftOut = (steps[0]?.number ?? 1) - 1;
  return (
    <div class="steps">
      {leftOut > 0 && <p class="muted">{count(leftOut, "earlier step")} not shown</p>}
      {steps.map(({ number, name, agent, changed, state }) => (
        <Fold
          key={number}
          class="span"
          summary={
            <>
              <span class="muted number">{number}</span>
              <span class="step" title={name}>
                {agent && <span class="muted">{agent} › </span>}
                {name}
              </span>
              <span class="muted changed">{changed || "no change"}</span>
            </>
          }
        >
          {() => <ClipBlock label="State" clip={state} />}
        </Fold>
      ))}
    </div>
  );
}

function Events({ pane, head, run }: Props & { run: RunInspection }) {
  const [events, setEvents] = useState(run.events);
  const [wanted, setWanted] = useState(PAGE);
  const action = useAction();
  const shown = events.slice(0, wanted);

  async function showMore() {
    if (events.length <= wanted) {
      const start = events.length;
      const next = await pane.request<RawEvent[]>({
        type: "events",
        turn: head.index,
        run: run.run,
        start,
      });
      setEvents([...events, ...next]);
    }
    setWanted(shown.length + 5 * PAGE);
  }

  return (
    <>
      <Scroller class="output">
        <ol class="events">
          {shown.map(({ at, text, cut }, number) => (
            <li key={number}>
              <span class="muted">{at.toFixed(3)} s</span>
              <code>
                {text}
                {cut > 0 && `… ${count(cut, "more character")}`}
              </code>
            </li>
          ))}
        </ol>
      </Scroller>
      {shown.length < run.total && (
        <MoreButton
          detail={`${count(run.total - shown.length, "event")} left`}
          onClick={() => action.run(showMore)}
        >
          Show more
        </MoreButton>
      )}
      <Notice text={action.error} />
    </>
  );
}
