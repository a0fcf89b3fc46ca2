import { DecideAll } from "../calls/DecideAll";
import { SignInLinks, withHosts } from "../calls/SignIn";
import { Files } from "../files/Files";
import { inRuns } from "../markdown/Code";
import type { Head } from "../protocol";
import type { Pane, Turn } from "../store";
import { ExternalLink } from "../ui/ExternalLink";
import { unmarked } from "../ui/format";
import { IconButton } from "../ui/Icon";
import { Busy, Notice } from "../ui/Notice";
import { ForkButton } from "./ForkButton";
import { Parts } from "./Parts";
import { AgainButton, RetryWarning } from "./Retry";
import { TurnFooter } from "./TurnFooter";
import { useView } from "./view";

export interface TurnProps {
  pane: Pane;
  turn: Turn;
  isLast: boolean;
  /** The turn is a record, and offers nothing that would change it. */
  isSaved: boolean;
}

export function TurnRow(props: TurnProps) {
  const { pane, turn, isSaved } = props;
  const head = turn.head.value;
  const hasFiles = head.attachments.length > 0;
  return (
    <div class={head.isSuperseded ? "turn superseded" : "turn"} data-status={head.status}>
      {hasFiles && <Files pane={pane} files={head.attachments} areAttached />}
      {(head.prompt || hasFiles) && <Prompt {...props} />}
      <div class="reply">
        <Parts {...props} />
        {head.status === "interrupted" && !isSaved && (
          <DecideAll key={head.runCount} pane={pane} turn={turn} />
        )}
        {head.citations.length > 0 && <Sources head={head} />}
        <Outcome {...props} />
      </div>
      {head.status !== "running" && <TurnFooter {...props} />}
    </div>
  );
}

function Prompt({ pane, turn }: TurnProps) {
  const view = useView();
  const { prompt, index, isSuperseded } = turn.head.value;
  const isChat = view.store.panes.value.length === 1;
  const { revisableFrom, isRecording } = pane.agent.value;
  const isRevisable = isChat && !isSuperseded && !isRecording && index >= revisableFrom;
  const revise = () => view.revise(turn.head.value);
  return (
    <div class="asked">
      {isChat && !isRecording && <ForkButton pane={pane} head={turn.head.value} />}
      {isRevisable && view.revising.value === null && (
        <IconButton icon="pencil" label="Revise prompt" class="quiet" onClick={revise} />
      )}
      {prompt.trim() && (
        <p class={view.revising.value === index ? "prompt revising" : "prompt"} dir="auto">
          <span class="unseen">You: </span>
          <span>{inRuns(unmarked(prompt))}</span>
        </p>
      )}
    </div>
  );
}

function Sources({ head }: { head: Head }) {
  return (
    <ol class="sources" aria-label="Sources">
      {head.citations.map(({ title, url }) => (
        <li key={title + url} dir="auto">
          <ExternalLink href={url}>{title}</ExternalLink>
        </li>
      ))}
    </ol>
  );
}

function Outcome({ pane, turn, isLast, isSaved }: TurnProps) {
  const head = turn.head.value;
  if (head.status === "running") {
    if (head.activity) return <Busy>{head.activity}</Busy>;
    return <Working turn={turn} />;
  }
  if (head.status === "interrupted" && !isSaved) return null; // Its error is pinned in view.
  const { isRecording } = pane.agent.value;
  const text = withHosts(head.error ?? head.notice, head.signIns);
  const mayRetry = isLast && !isRecording && !isSaved && !head.canRejoin;
  return (
    <>
      <Notice text={text} isError={head.error !== null && !isRecording}>
        {mayRetry && <RetryWarning pane={pane} />}
        <SignInLinks head={head} />
        {(mayRetry || (head.canRejoin && !isSaved)) && <AgainButton pane={pane} head={head} />}
      </Notice>
      {head.isSuperseded && <p class="muted">A later turn replaced this one.</p>}
    </>
  );
}

/** Text that streams and a tool that runs show their own progress. */
function Working({ turn }: { turn: Turn }) {
  const last = turn.parts.value.at(-1)?.value;
  const isEvident =
    last?.kind === "call" ? last.state === "running" : last && "done" in last && !last.done;
  if (last?.kind === "reasoning" && isEvident) return <Busy>Thinking</Busy>;
  return isEvident ? null : <Busy>Working</Busy>;
}
