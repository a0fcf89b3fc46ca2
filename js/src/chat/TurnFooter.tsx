import { useState } from "preact/hooks";
import type { Head } from "../protocol";
import type { Turn } from "../store";
import { CopyButton } from "../ui/CopyButton";
import { lazy } from "../ui/chunks";
import { ExternalLink } from "../ui/ExternalLink";
import { count, duration } from "../ui/format";
import { Icon, IconButton, type IconName } from "../ui/Icon";
import { FeedbackForm, FeedbackState, Thumbs } from "../workbench/Feedback";
import { RetryWarning } from "./Retry";
import type { TurnProps } from "./Turn";
import { once, useView } from "./view";

const Inspector = lazy<typeof import("../chunks/inspector")>("inspector");
const Timeline = lazy<typeof import("../chunks/timeline")>("timeline");

type Panel = "feedback" | "timeline" | "inspector";

export function TurnFooter({ pane, turn, isLast, isSaved }: TurnProps) {
  const view = useView();
  const head = turn.head.value;
  const [panel, setPanel] = useState<Panel | null>(null);
  const toggle = (name: Panel, icon: IconName, label: string) => (
    <IconButton
      {...{ icon, label }}
      class={name === "feedback" ? "" : "debug"}
      aria-expanded={panel === name}
      onClick={() => setPanel(panel === name ? null : name)}
    />
  );
  const { revisableFrom, isRecording } = pane.agent.value;
  const mayRate = head.canRate && !isSaved && head.status !== "interrupted";
  const isRepeatable = isLast && head.status === "completed" && head.index >= revisableFrom;
  const mayRepeat = isRepeatable && mayRate && !isRecording;
  return (
    <>
      {mayRepeat && !head.notice && <RetryWarning pane={pane} />}
      <div class="footer">
        <div class={isLast || panel || head.rating ? "actions" : "actions quiet"}>
          <CopyButton label="Copy reply" text={() => answerOf(turn)} />
          {mayRepeat && (
            <IconButton
              icon="retry"
              label="Retry"
              class="acts"
              onClick={once(() => view.attempt(pane.request({ type: "retry", turn: head.index })))}
            />
          )}
          {mayRate && <Thumbs pane={pane} head={head} />}
          {mayRate && toggle("feedback", "note", "Comment or correct")}
          {head.isLive && toggle("timeline", "timeline", "Timeline")}
          {head.isLive && toggle("inspector", "code", "Inspect")}
          <FeedbackState pane={pane} head={head} />
        </div>
        <Figures head={head} />
        <Traces head={head} />
      </div>
      {panel === "feedback" && <FeedbackForm {...{ pane, head }} close={() => setPanel(null)} />}
      {panel === "timeline" && <Timeline pane={pane} head={head} />}
      {panel === "inspector" && <Inspector pane={pane} head={head} />}
    </>
  );
}

function answerOf(turn: Turn) {
  const parts = turn.parts.peek().map((part) => part.peek());
  return parts.flatMap((part) => (part.kind === "text" && part.text) || []).join("\n\n");
}

function Figures({ head: { firstTokenSeconds, seconds, tokens } }: { head: Head }) {
  const figures = [
    firstTokenSeconds !== null && `first token ${duration(firstTokenSeconds)}`,
    seconds !== null && `total ${duration(seconds)}`,
    tokens && count(tokens.input + tokens.output, "token"),
  ];
  return (
    <span class="figures debug" title={tokens ? `${tokens.input} in, ${tokens.output} out` : ""}>
      {figures.filter(Boolean).join(" · ")}
    </span>
  );
}

function Traces({ head }: { head: Head }) {
  const traces = head.traces.filter(
    (trace, at, all) => trace.url && at === all.findLastIndex(({ url }) => url === trace.url),
  );
  return (
    <>
      {traces.map(({ url, match }, at) => (
        <ExternalLink key={url} href={url} class="out-link debug">
          {match === "session"
            ? "Whole session"
            : at === traces.length - 1
              ? "Trace"
              : `Run ${at + 1}`}
          <Icon name="out" />
        </ExternalLink>
      ))}
      {traces.some(({ match }) => match === "time") && (
        <span class="debug">matched by session and time</span>
      )}
      {traces.some(({ match }) => match === "session") && (
        <span class="debug">no certain match</span>
      )}
    </>
  );
}
