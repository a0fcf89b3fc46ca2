import { useState } from "preact/hooks";
import { useView } from "../chat/view";
import type { Found, FoundTurn, KeptView, OtherConversation } from "../protocol";
import type { Pane } from "../store";
import { count, unmarked } from "../ui/format";
import { Notice, Pending } from "../ui/Notice";
import { useAction, useQuery } from "../ui/requests";
import { useChoice } from "./choice";
import { KeptRow, Marked, StatusBadge } from "./KeptRow";

/** With a `search`, it is part of the picker, which has the search box. */
export function Conversations({ search: given }: { search?: string }) {
  const [typed, setTyped] = useState("");
  if (given !== undefined) return <Results search={given} isAlone={false} />;
  return (
    <div class="picker">
      <input
        class="input"
        type="search"
        aria-label="Search conversations"
        placeholder="Search their text"
        value={typed}
        onInput={(event) => setTyped(event.currentTarget.value)}
      />
      <div class="options">
        <Results search={typed} isAlone />
      </div>
    </div>
  );
}

function Results({ search, isAlone }: { search: string; isAlone: boolean }) {
  const { store } = useView();
  const [pane] = store.panes.value;
  const others = store.shell.value?.others ?? [];
  const [changes, setChanges] = useState(0);
  const { value: found, error } = useQuery(
    () => store.request<Found>({ type: "find", search }),
    [search, changes, others.map(({ status }) => status).join()],
  );
  if (!found) return error || isAlone ? <Pending error={error}>Listing</Pending> : null;
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  const unkept = others.filter(
    ({ key, prompt }) =>
      !found.kept.some((kept) => kept.pane === key) &&
      words.every((word) => prompt.toLowerCase().includes(word)),
  );
  // The picker is for agents first, so it lists only the latest few until one searches.
  const listed = isAlone ? found.kept : found.kept.filter((row) => !pane || row.pane !== pane.key);
  const kept = isAlone || words.length ? listed : listed.slice(0, 3 + others.length);
  const more = found.moreKept + listed.length - kept.length;
  const isEmpty = kept.length + unkept.length + found.turns.length === 0;
  return (
    <div class="conversations">
      {pane && found.turns.length > 0 && <Turns {...{ pane, found, words }} />}
      {unkept.length > 0 && <Unkept others={unkept} />}
      {byAgent(kept).map(([agent, rows]) => (
        <section key={agent} aria-label={`Conversations with ${agent}`}>
          <p class="label">{isAlone ? agent : `Earlier, with ${agent}`}</p>
          {rows.map((row) => (
            <KeptRow key={row.name} {...{ row, words }} onChange={() => setChanges(changes + 1)} />
          ))}
        </section>
      ))}
      {more > 0 && <p class="label">Search to see {count(more, "older conversation")}.</p>}
      {isEmpty && isAlone && (
        <p class="label">{words.length ? "Nothing has those words." : "There is no other yet."}</p>
      )}
    </div>
  );
}

/** The agent of the newest comes first. */
function byAgent(kept: KeptView[]) {
  const groups = new Map<string, KeptView[]>();
  for (const row of kept) groups.set(row.agent, [...(groups.get(row.agent) ?? []), row]);
  return [...groups];
}

function Turns({ pane, found, words }: { pane: Pane; found: Found; words: string[] }) {
  const view = useView();
  const action = useAction();
  async function show({ index }: FoundTurn) {
    const before = pane.turns.value[0]?.index ?? 0;
    if (index < before) await pane.request({ type: "earlier", before, to: index });
    view.sheet.value = null;
    view.sought.value = { index };
  }
  return (
    <section aria-label="In this conversation">
      <p class="label">In this conversation</p>
      <Notice text={action.error} />
      {found.moreTurns > 0 && (
        <p class="label">Add a word to see {count(found.moreTurns, "earlier turn")}.</p>
      )}
      {found.turns.map((turn) => (
        <button
          key={turn.index}
          type="button"
          class="option"
          onClick={() => action.run(() => show(turn))}
        >
          <span class="about" dir="auto">
            <Marked text={turn.excerpt} words={words} />
          </span>
          <span class="muted">turn {turn.index + 1}</span>
        </button>
      ))}
    </section>
  );
}

function Unkept({ others }: { others: OtherConversation[] }) {
  const { choose, error } = useChoice();
  return (
    <section aria-label="Earlier conversations">
      <p class="label">Earlier conversations</p>
      <Notice text={error} />
      {others.map(({ key, name, prompt, turns, status }) => (
        <button
          key={key}
          type="button"
          class="option"
          onClick={() => choose({ type: "switch", to: key })}
        >
          <strong dir="auto">{unmarked(prompt)}</strong>
          <span class="about">{name}</span>
          <StatusBadge status={status} />
          <span class="muted">{count(turns, "turn")}</span>
        </button>
      ))}
    </section>
  );
}
