import { useEffect, useState } from "preact/hooks";
import type { Head, Waterfall as Run, Timeline as Runs, SpanDetails, SpanRow } from "../protocol";
import type { Pane } from "../store";
import { Fold } from "../ui/Fold";
import { count, duration } from "../ui/format";
import { MoreButton } from "../ui/MoreButton";
import { Busy, Notice, Pending } from "../ui/Notice";
import { useQuery } from "../ui/requests";
import { ClipBlock } from "./Clip";

interface Props {
  pane: Pane;
  head: Head;
}

const PAGE = 200;
const POLL_MS = 1000;

/** Each has a shape of its own, for readers who cannot tell the colours apart. */
const KINDS = {
  model: { label: "Model", path: "M8 2l1.6 4.4L14 8l-4.4 1.6L8 14 6.4 9.6 2 8l4.4-1.6z" },
  tool: {
    label: "Tool",
    path: "M13.4 4.6a3.4 3.4 0 0 1-4.5 4.1l-4.2 4.4a1.3 1.3 0 0 1-1.8-1.8l4.4-4.2a3.4 3.4 0 0 1 4.1-4.5L9.5 4.7l1.8 1.8z",
  },
  retrieval: { label: "Retrieval", path: "M7 2.5a4.5 4.5 0 1 0 .01 0M10.3 10.3l3.2 3.2" },
  other: { label: "", path: "M8 6.5a1.5 1.5 0 1 0 .01 0" },
};

export function Timeline({ pane, head }: Props) {
  const [polls, setPolls] = useState(0);
  const { value, error } = useQuery(
    () => pane.request<Runs>({ type: "timeline", turn: head.index }),
    [polls, head.seconds, head.traces.map(({ id, url }) => `${id}${url}`).join()],
  );
  useEffect(() => {
    if (!value?.is_arriving) return;
    const timer = setTimeout(() => setPolls(polls + 1), POLL_MS);
    return () => clearTimeout(timer);
  }, [value]);
  return (
    <div class="panel debug">
      {!value && !error && <Busy>Loading the timeline</Busy>}
      <Notice text={error} />
      {value?.runs.map((run) => (
        <Waterfall key={run.run} {...{ pane, head, run }} isOnly={value.runs.length === 1} />
      ))}
      {value?.is_arriving && <Busy>More spans are coming</Busy>}
    </div>
  );
}

function KindIcon({ kind }: { kind: SpanRow["kind"] }) {
  return (
    <svg class="icon kind" data-kind={kind} viewBox="0 0 16 16" aria-hidden="true">
      <path d={KINDS[kind].path} />
    </svg>
  );
}

function Legend({ spans }: { spans: SpanRow[] }) {
  const kinds = (["model", "tool", "retrieval"] as const).filter((kind) =>
    spans.some((span) => span.kind === kind),
  );
  return (
    <p class="legend label" aria-hidden="true">
      {kinds.map((kind) => (
        <span key={kind}>
          <KindIcon kind={kind} />
          {KINDS[kind].label}
        </span>
      ))}
    </p>
  );
}

function SpanLabel({ span }: { span: SpanRow }) {
  const { label } = KINDS[span.kind];
  return (
    <span
      class="who"
      style={{ paddingLeft: `min(${span.depth * 0.8}em, ${span.depth * 2}%, 16%)` }}
    >
      <KindIcon kind={span.kind} />
      {label && <span class="unseen">{label}: </span>}
      <span class="span-name" title={span.name}>
        {span.name}
      </span>
      {span.status === "error" && (
        <span class="outcome problem">{span.is_cause ? " failed here" : " failed"}</span>
      )}
      {span.status === "paused" && <span class="outcome"> paused</span>}
      {span.tokens && (
        <span class="tokens muted"> {count(span.tokens[0] + span.tokens[1], "token")}</span>
      )}
    </span>
  );
}

function Waterfall({ pane, head, run, isOnly }: Props & { run: Run; isOnly: boolean }) {
  const [shown, setShown] = useState(PAGE);
  const share = (seconds: number) => `${(100 * Math.max(0, seconds)) / (run.duration || 1)}%`;
  const source = run.source === "trace" ? "Spans from MLflow" : "Timed by this client";
  const hidden = run.spans.length - shown;
  return (
    <div class="waterfall">
      <div class="waterfall-head">
        <p class="label">
          {[!isOnly && `Run ${run.run + 1}`, source, duration(run.duration)]
            .filter(Boolean)
            .join(" · ")}
        </p>
        <Legend spans={run.spans} />
      </div>
      {run.note && <p class="muted">{run.note}</p>}
      {run.spans.slice(0, shown).map((span) => (
        <Fold
          key={span.id}
          class={`span ${span.status}${span.is_cause ? " cause" : ""}`}
          summary={
            <>
              <SpanLabel span={span} />
              <span class="track">
                <span
                  class="bar"
                  data-kind={span.kind}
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
        <MoreButton
          detail={`${count(hidden, "span")} left`}
          onClick={() => setShown(shown + 2 * PAGE)}
        >
          Show more
        </MoreButton>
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
  if (!value) return <Pending error={error}>Loading</Pending>;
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
