import { useState } from "preact/hooks";
import { Files } from "../files/Files";
import { Code } from "../markdown/Code";
import type { Approval, CallPart, TextResult } from "../protocol";
import type { Pane, Turn } from "../store";
import { KernelTable } from "../tables/KernelTable";
import { Fold } from "../ui/Fold";
import { count, duration, unmarked } from "../ui/format";
import { Icon, type IconName } from "../ui/Icon";
import { MoreButton } from "../ui/MoreButton";
import { Notice } from "../ui/Notice";
import { useAction } from "../ui/requests";
import { Scroller } from "../ui/Scroller";
import { Fields, Was } from "./Fields";
import { revealed } from "./revealed";
import { Unsent } from "./Unsent";

const STATES: Record<CallPart["state"], [IconName, string]> = {
  waiting: ["pause", "waiting"],
  held: ["pause", "not run yet"],
  running: ["spinner", "running"],
  declined: ["close", "not run"],
  done: ["check", "done"],
  failed: ["alert", "failed"],
  unfinished: ["alert", "no result"],
};
const FIRST_ROOM = 100_000;

interface Props {
  pane: Pane;
  turn: Turn;
  call: CallPart;
}

export function CallRow(props: Props) {
  const { call, pane } = props;
  const { approval, state, seconds } = call;
  const isFeatured = call.isFeatured && state === "done";
  const [icon, word] = STATES[state];
  const summary = (
    <>
      <Icon name={icon} />
      <code>{revealed(call.name)}</code>
      <span class="summary">
        {revealed((approval?.isQuestion && approval.description) || call.summary)}
      </span>
      <span class={state === "done" ? "unseen" : "state"}>{word}</span>
      {seconds !== null && <span class="state debug">{duration(seconds)}</span>}
    </>
  );
  return (
    <div class={`call ${state}`}>
      <Fold class="row" summary={summary}>
        {() => <Details {...props} hasArguments hasResult={!isFeatured} />}
      </Fold>
      {isFeatured && (
        <div class="fold-body">
          <Details {...props} hasArguments={false} hasResult />
        </div>
      )}
      {call.files.length > 0 && <Files pane={pane} files={call.files} />}
      {approval?.verdict && <Verdict call={call} approval={approval} />}
      {approval && <Unsent pane={pane} call={call} />}
    </div>
  );
}

function Verdict({ call, approval }: { call: CallPart; approval: Approval }) {
  const { said, verdict, decision } = approval;
  return (
    <div class={`verdict ${decision}`}>
      <strong>{verdict}</strong>
      {said && <q dir="auto">{unmarked(said)}</q>}
      {call.fields.map(
        ({ name, text, was }) =>
          was !== null && (
            <span key={name} class="change">
              {revealed(name)}: <ins>{revealed(text)}</ins> <Was text={was} />
            </span>
          ),
      )}
    </div>
  );
}

interface DetailsProps extends Props {
  hasArguments: boolean;
  hasResult: boolean;
}

function Details({ pane, turn, call, hasArguments, hasResult }: DetailsProps) {
  const [fuller, setFuller] = useState<{ of: CallPart; room: number; call: CallPart }>();
  const action = useAction();
  const current = fuller?.of === call ? fuller : undefined;
  const shown = current?.call ?? call;
  const fields = hasArguments ? shown.fields : [];
  const result = hasResult ? shown.result : null;
  const hasRows = result && "rows" in result;
  const characters = fields.reduce(
    (sum, field) => sum + field.rest,
    hasRows ? 0 : (result?.rest ?? 0),
  );
  const source = { in: "call", turn: turn.index, key: call.key } as const;

  const fetchResult = () => pane.request({ type: "fetch", turn: turn.index, key: call.key });

  async function showMore() {
    const room = current ? current.room * 5 : FIRST_ROOM;
    const more = await pane.request<CallPart>({
      type: "call",
      turn: turn.index,
      key: call.key,
      room,
    });
    setFuller({ of: call, room, call: more });
  }

  return (
    <>
      {call.approval?.description && (
        <p class="description" dir="auto">
          {revealed(call.approval.description)}
        </p>
      )}
      <Fields fields={fields} />
      {hasRows ? (
        <KernelTable
          key={result.rows.length + result.rest}
          first={result}
          name={call.name}
          {...{ pane, source }}
        />
      ) : (
        result && <Output result={result} />
      )}
      {!result && fields.length === 0 && <p class="muted">No arguments.</p>}
      {characters > 0 && (
        <MoreButton
          detail={`${count(characters, "character")} left`}
          onClick={() => action.run(showMore)}
        >
          Show more
        </MoreButton>
      )}
      {hasResult && call.canFetch && !pane.agent.value.isRecording && (
        <MoreButton onClick={() => action.run(fetchResult)}>
          {action.isBusy && <Icon name="spinner" />}
          {hasRows ? "Fetch the rest" : "Fetch the result"}
        </MoreButton>
      )}
      <Notice text={action.error} />
    </>
  );
}

function Output({ result }: { result: TextResult }) {
  return (
    <Scroller class="output">
      <pre>
        <Code code={result.text || '""'} language={result.isJson ? "json" : ""} />
      </pre>
    </Scroller>
  );
}
