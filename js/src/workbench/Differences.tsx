import { useState } from "preact/hooks";
import { useView } from "../chat/view";
import type { Clip, Differences as Found, Round, Verdict } from "../protocol";
import { Fold } from "../ui/Fold";
import { count, unmarked } from "../ui/format";
import { Icon } from "../ui/Icon";
import { Notice } from "../ui/Notice";
import { useQuery } from "../ui/requests";
import { Scroller } from "../ui/Scroller";
import { columnNames } from "./column-names";

/** The kernel's comparison of one round, or of them all. Nothing while one of those runs. */
function useDifferences<Value>(rounds: Round[], round?: number) {
  const { store } = useView();
  const covered = round === undefined ? rounds : rounds.slice(round, round + 1);
  const isOver = covered.every((each) => each.isOver);
  const state = JSON.stringify([round, isOver, covered.map((each) => each.runs)]);
  const { value, error } = useQuery(
    async () =>
      isOver && { state, found: await store.request<Value>({ type: "differences", round }) },
    [state],
  );
  return { found: value && value.state === state ? value.found : null, error };
}

export function Differences({ rounds }: { rounds: Round[] }) {
  const { found: verdict, error } = useDifferences<Verdict>(rounds);
  const summary = (
    <>
      <Icon name={verdict?.same ? "check" : verdict || error ? "alert" : "spinner"} />
      <strong>Differences</strong>
      <span class="summary">{verdict?.summary ?? error ?? "Waiting for every answer"}</span>
    </>
  );
  const mood = verdict ? (verdict.same ? "done" : "waiting") : "";
  return (
    <Fold class={`differences ${mood}`} summary={summary}>
      {() => <Details rounds={rounds} differing={verdict?.differing} />}
    </Fold>
  );
}

/** It opens at the latest prompt that differs. */
function Details({ rounds, differing }: { rounds: Round[]; differing?: number[] }) {
  const [chosen, choose] = useState<{ at: number; of: number }>();
  const at = chosen?.of === rounds.length ? chosen.at : (differing?.at(-1) ?? rounds.length - 1);
  const { found, error } = useDifferences<Found>(rounds, at);
  const names = columnNames(useView().store);
  return (
    <Scroller>
      {rounds.length > 1 && (
        <select
          class="input"
          aria-label="Prompt to compare"
          value={at}
          onChange={(event) => choose({ at: event.currentTarget.selectedIndex, of: rounds.length })}
        >
          {rounds.map(({ prompt }, number) => (
            <option key={number} value={number}>
              {number + 1}. {differing && (differing.includes(number) ? "Differs: " : "Same: ")}
              {unmarked(prompt)}
            </option>
          ))}
        </select>
      )}
      <Notice text={error} />
      {found?.errors.map((text, column) => (
        <Notice key={column} text={text && `${names[column]}: ${text}`} />
      ))}
      {found && found.calls.length > 0 && <Calls found={found} names={names} />}
      {found && <Answers found={found} names={names} />}
    </Scroller>
  );
}

/** The space before a change stays unmarked, unless a replacement has changed that too. */
function marked([kind, text = ""]: string[], at: number, pieces: string[][]) {
  if (kind === "same") return text;
  const spaceOf = (words = "") => /^\s*(?=\S)/.exec(words)?.[0] ?? "";
  const other = pieces[kind === "added" ? at - 1 : at + 1];
  const isReplaced = other && other[0] !== "same";
  const space = isReplaced && spaceOf(other[1]) !== spaceOf(text) ? "" : spaceOf(text);
  const words = text.slice(space.length);
  return kind === "added"
    ? [!isReplaced && space, <ins>{words}</ins>]
    : [space, <del>{words}</del>];
}

function Answers({ found, names }: { found: Found; names: string[] }) {
  return found.answers.map(
    ({ same, cut, pieces }, number) =>
      pieces.length > 0 && (
        <div key={number}>
          <p class="label">
            Answer: <del>{names[0]}</del> against <ins>{names[number + 1]}</ins>
          </p>
          <p class="words" dir="auto">
            {same ? "The same words." : pieces.map(marked)}
            {cut && " …"}
          </p>
        </div>
      ),
  );
}

function Calls({ found, names }: { found: Found; names: string[] }) {
  const shown = (clip: Clip | null) => (clip ? clip.text + (clip.cut ? "…" : "") : "no result");
  return (
    <div class="table">
      <table>
        <thead>
          <tr>
            {["Call", ...names].map((name, at) => (
              <th key={at}>{name}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {found.calls.map(({ name, differs, cells }, row) => (
            <tr key={row}>
              <td>
                <code>{name}</code>
                <span class={differs.length ? "badge differs" : "badge"}>
                  {differs.join(", ").replace("presence", "missing") || "same"}
                </span>
              </td>
              {cells.map((cell, at) => (
                <td key={at}>
                  {cell ? (
                    <pre>{shown(cell.arguments)}</pre>
                  ) : (
                    <span class="muted">not called</span>
                  )}
                  {cell && differs.includes("decision") && <p>{cell.decision ?? "no decision"}</p>}
                  {cell?.edited && <pre>{shown(cell.edited)}</pre>}
                  {cell && differs.includes("output") && <pre>→ {shown(cell.output)}</pre>}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {found.calls_left_out > 0 && (
        <p class="muted">{count(found.calls_left_out, "more call")} not shown</p>
      )}
    </div>
  );
}
