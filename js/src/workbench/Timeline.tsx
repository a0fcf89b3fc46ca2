import { useState } from "preact/hooks";
import type { Head, Waterfall as Run, Timeline as Runs, SpanDetails } from "../protocol";
import type { Pane } from "../store";
import { Fold } from "../ui/Fold";
import { count, duration } from "../ui/format";
import { Busy, Notice } from "../ui/Notice";
import { useQuery } from "../ui/requests";
import { ClipBlock } from "./Clip";

interface Props {
  pane: Pane;
  head: Head;
}

const PAGE = 200;

export function Timeline({ pane, head }: Props) {
  const { value, error } = useQuery(
    () => pane.request<Runs>({ type: "timeline", turn: head.index }),
    [head.seconds, head.traces.map(({ id, url }) => `${id}${url}`).join()],
  );
  return (
    <div class="panel debug">
      {!value && !error && <Busy>Loading the timeline</Busy>}
      <Notice text={error} />
      {value?.runs.map((run) => (
        <Waterfall key={run.run} {...{ pane, head, run }} isOnly={value.runs.length === 1} />
      ))}
    </div>
  );
}

function Waterfall({ pane, head, run, isOnly }: Props & { run: Run; isOnly: boolean }) {
  const [shown, setShown] = useState(PAGE);
  const share = (seconds: number) => `${(100 * Math.max(0, seconds)) / (run.duration || 1)}%`;
  const source = run.source === "trace" ? "Spans from MLflow" : "Timed by this client";
  const hidden = run.spans.length - shown;
  return (
    <div class="waterfall">
      <p class="label">
        {[!isOnly && `Run ${run.run + 1}`, source, duration(run.duration)]
          .filter(Boolean)
          .join(" · ")}
      </p>
      {run.note && <p class="muted">{run.note}</p>}
      {run.spans.slice(0, shown).map((span) => (
        <Fold
          key={span.id}
          class={`span ${span.status}`}
          summary={
            <>
              <span
                class="name"
                title={span.name}
                style={{ paddingLeft: `${Math.min(span.depth, 12) * 0.8}em` }}
              >
                {span.name}
                {span.status === "error" && <span class="problem"> failed</span>}
                {span.tokens && (
                  <span class="muted"> {count(span.tokens[0] + span.tokens[1], "token")}</span>
                )}
              </span>
              <span class="track">
                <span
                  class="bar"
                  data-type={span.type}
                  style={{ left: share(span.start), width: share(span.end - span.start) }}
                />
              </span>
              <span class="state">{duration(span.end - span.start)}</span>
            </>
          }
        >
          {() => <SpanData {...{ pane, head }} run={run.run} span={span.id} />}
        </Fold>
      ))}
      {hidden > 0 && (
        <button type="button" class="button more" onClick={() => setShown(shown + 2 * PAGE)}>
          Show more <span class="muted">{count(hidden, "span")} left</span>
        </button>
      )}
      {run.left_out > 0 && <p class="muted">{count(run.left_out, "more span")} in MLflow</p>}
    </div>
  );
}

function SpanData({ pane, head, run, span }: Props & { run: number; span: string }) {
  const { value, error } = useQuery(
    () => pane.request<SpanDetails>({ type: "span", turn: head.index, run, span }),
    [],
  );
  if (!value) return error ? <Notice text={error} /> : <Busy>Loading</Busy>;
  if (!value.inputs && !value.outputs && !value.error)
    return <p class="muted">Nothing was recorded.</p>;
  return (
    <>
      <ClipBlock label="Inputs" clip={value.inputs} />
      <ClipBlock label="Outputs" clip={value.outputs} />
      <ClipBlock label="Error" clip={value.error} />
    </>
  );
}
