import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useView } from "../chat/view";
import type { KeptView, Request } from "../protocol";
import { count, day, unmarked } from "../ui/format";
import { IconButton } from "../ui/Icon";
import { marked } from "../ui/marked";
import { Notice } from "../ui/Notice";
import { useAction } from "../ui/requests";
import { useChoice } from "./choice";

interface Props {
  row: KeptView;
  words: string[];
  onChange(): void;
}

export function KeptRow({ row, words, onChange }: Props) {
  const view = useView();
  const [mode, setMode] = useState<"rename" | "delete" | null>(null);
  const choice = useChoice();
  const action = useAction();
  const ref = useRef<HTMLDivElement>(null);
  const { name } = row;
  const title = unmarked(row.title);
  const isShown = row.pane === view.store.panes.value[0]?.key;

  const wasChanging = useRef(false);
  useLayoutEffect(() => {
    const target = ref.current?.querySelector<HTMLElement>(mode ? "input, .cancel" : ".option");
    if (mode || wasChanging.current) target?.focus();
    if (target instanceof HTMLInputElement) target.select();
    wasChanging.current = mode !== null;
  }, [mode]);

  async function change(request: Request) {
    const searchBox = ref.current?.closest<HTMLElement>(".picker")?.querySelector("input");
    if (!(await action.run(() => view.store.request(request)))) return;
    if (request.type === "delete") searchBox?.focus();
    else setMode(null);
    onChange();
  }

  function onSubmit(event: SubmitEvent) {
    event.preventDefault();
    const typed = ref.current?.querySelector("input")?.value ?? "";
    change(mode === "rename" ? { type: "rename", name, title: typed } : { type: "delete", name });
  }

  function onKeyDown(event: KeyboardEvent) {
    if (event.key !== "Escape") return;
    event.preventDefault(); // Or the whole sheet would close.
    setMode(null);
  }

  return (
    <div ref={ref}>
      {mode ? (
        <form class="kept changing" onSubmit={onSubmit} onKeyDown={onKeyDown}>
          {mode === "rename" ? (
            <input class="input" aria-label="Title" dir="auto" defaultValue={title} />
          ) : (
            <span>
              Delete <q dir="auto">{title}</q> for good?
            </span>
          )}
          <button type="submit" class={mode === "rename" ? "button primary" : "button danger"}>
            {mode === "rename" ? "Save" : "Delete"}
          </button>
          <button type="button" class="button cancel" onClick={() => setMode(null)}>
            Cancel
          </button>
        </form>
      ) : (
        <div class="kept">
          <button
            type="button"
            class="option"
            aria-current={isShown || undefined}
            onClick={() => choice.choose({ type: "open", name })}
          >
            <strong dir="auto">
              <Marked text={title} words={words} />
            </strong>
            <StatusBadge status={row.status} />
            <span class="muted">
              {count(row.turns, "turn")} · {day(row.updated)}
            </span>
            {row.excerpt && (
              <span class="about" dir="auto">
                <Marked text={row.excerpt} words={words} />
              </span>
            )}
          </button>
          <IconButton icon="pencil" label="Rename" onClick={() => setMode("rename")} />
          <IconButton icon="trash" label="Delete" onClick={() => setMode("delete")} />
        </div>
      )}
      <Notice text={action.error ?? choice.error} />
    </div>
  );
}

export function StatusBadge({ status }: { status: string }) {
  if (status === "interrupted") return <span class="badge">needs a decision</span>;
  return status === "running" ? <span class="badge">running</span> : null;
}

export function Marked({ text, words }: { text: string; words: string[] }) {
  if (words.length === 0) return <>{text}</>;
  const literals = words.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  return <>{marked(text, new RegExp(`(${literals.join("|")})`, "i"))}</>;
}
