import { useEffect, useRef, useState } from "preact/hooks";
import { useView } from "../chat/view";
import type { AgentList } from "../protocol";
import { count } from "../ui/format";
import { Busy, Notice } from "../ui/Notice";
import { useQuery } from "../ui/requests";
import { Conversations } from "./Conversations";
import { useChoice } from "./choice";
import { type Row, rowsFor } from "./picker-rows";

const MOST_SHOWN = 200;

const targetOf = (row: Row) => (typeof row === "string" ? row : row.target);

/** With `forkAt`, the agent that is picked takes the turns before that one along. */
export function Picker({ forkAt }: { forkAt?: number }) {
  const { store } = useView();
  const [search, setSearch] = useState("");
  const [attempt, setAttempt] = useState(0);
  // By target, so that the mark stays on its row when the list arrives.
  const [moved, setMoved] = useState<string>();
  const { value, error } = useQuery(() => store.request<AgentList>({ type: "agents" }), [attempt]);
  const choice = useChoice();
  const pane = store.panes.value[0]?.key;
  const isMoving = pane !== undefined && forkAt !== undefined;
  const open = (target: string) =>
    choice.choose(
      isMoving ? { type: "fork", pane, turn: forkAt, target } : { type: "new", target },
    );
  const found = rowsFor(search, value);
  const rows = found.slice(0, MOST_SHOWN);
  const targets = rows.map(targetOf);
  const marked = targets.find((target) => target === moved) ?? (search.trim() && targets[0]);
  const list = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (moved) list.current?.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
    else list.current?.scrollTo(0, 0);
  }, [marked]);

  function onKeyDown(event: KeyboardEvent) {
    if (event.isComposing) return;
    if (event.key === "Enter" && marked) open(marked);
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      event.preventDefault();
      setMoved(targets[targets.indexOf(marked ?? "") + step] ?? marked);
    }
  }

  return (
    <div class="picker">
      <input
        class="input"
        type="search"
        aria-label="Search agents"
        placeholder="Search, or paste a name or URL"
        value={search}
        onInput={(event) => {
          setSearch(event.currentTarget.value);
          setMoved(undefined);
        }}
        onKeyDown={onKeyDown}
      />
      <Notice text={choice.error} />
      <div class="options" ref={list}>
        {!isMoving && <Conversations search={search} />}
        {value && (
          <p class="label">
            {count(value.agents.length, "agent")} in {value.host}
          </p>
        )}
        {!value && !error && <Busy>Listing the workspace's agents</Busy>}
        <Notice text={error ?? value?.problems.join("\n")} isError={false}>
          <button type="button" class="button" onClick={() => setAttempt(attempt + 1)}>
            Try again
          </button>
        </Notice>
        {rows.map((row) => (
          <Option key={targetOf(row)} row={row} isMarked={targetOf(row) === marked} open={open} />
        ))}
        {found.length > MOST_SHOWN && (
          <p class="label">Search to see the other {found.length - MOST_SHOWN}.</p>
        )}
      </div>
    </div>
  );
}

interface OptionProps {
  row: Row;
  /** Whether Enter takes it. */
  isMarked: boolean;
  open: (target: string) => void;
}

function Option({ row, isMarked, open }: OptionProps) {
  return (
    <button
      type="button"
      class="option listed"
      aria-current={isMarked || undefined}
      onClick={() => open(targetOf(row))}
    >
      {typeof row === "string" ? (
        <>
          Connect to <strong>{row}</strong>
        </>
      ) : (
        <>
          <strong>{row.name}</strong>
          <span class="badge">{row.kind}</span>
          <span class="about">{row.description}</span>
          <span class="muted">{row.state}</span>
          <span class={row.ready ? "dot good" : "dot"} />
        </>
      )}
    </button>
  );
}
