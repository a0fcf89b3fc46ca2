import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { useView } from "../chat/view";
import type { Variable } from "../protocol";
import { Icon } from "../ui/Icon";
import { useQuery } from "../ui/requests";
import { isPlainEnter } from "../ui/TextBox";
import { matching, mentionAt } from "./mention";

const CARET_EVENTS = ["input", "keyup", "click", "focus", "blur"];

/** Offers the notebook's tables and figures while the caret is in a word that begins with @. */
export function Mentions() {
  const view = useView();
  const box = view.box as HTMLTextAreaElement;
  const caretNow = () =>
    view.root.activeElement === box && box.selectionStart === box.selectionEnd
      ? box.selectionStart
      : 0;
  const [caret, setCaret] = useState(caretNow);
  useLayoutEffect(() => {
    const note = () => setCaret(caretNow());
    for (const type of CARET_EVENTS) box.addEventListener(type, note);
    return () => {
      for (const type of CARET_EVENTS) box.removeEventListener(type, note);
    };
  }, [box]);
  const mention = mentionAt(view.draft.value, caret);

  function choose(name: string) {
    if (!mention) return;
    box.setSelectionRange(mention.start, mention.end);
    // Unlike setting the value, this can be undone.
    document.execCommand("insertText", false, `@${name} `);
    const earlier = view.attachments.all.value.filter((item) => item.ready && item.name === name);
    view.attachments.remove(earlier);
    view.attachments.add([name]);
  }

  return mention && <Options key={mention.start} typed={mention.typed} {...{ box, choose }} />;
}

interface Props {
  typed: string;
  box: HTMLTextAreaElement;
  choose(name: string): void;
}

function Options({ typed, box, choose }: Props) {
  const { store } = useView();
  const id = useId();
  const list = useRef<HTMLDivElement>(null);
  const [moved, setMoved] = useState({ typed, to: 0 });
  const [isDismissed, setDismissed] = useState(false);
  // Where none may be offered the kernel refuses, and @ is a character like any other.
  const { value } = useQuery(() => store.request<Variable[]>({ type: "variables" }), []);
  const options = isDismissed ? [] : matching(value ?? [], typed);
  const at = moved.typed === typed ? moved.to : 0;
  const active = options[at];

  useLayoutEffect(() => {
    if (!active) return;
    const step = (by: number) =>
      setMoved({ typed, to: (at + by + options.length) % options.length });
    function onKey(event: KeyboardEvent) {
      if (event.isComposing || event.keyCode === 229 || event.shiftKey || !active) return;
      if (event.key === "ArrowDown") step(1);
      else if (event.key === "ArrowUp") step(-1);
      else if (event.key === "Escape") setDismissed(true);
      else if (event.key === "Tab" || isPlainEnter(event)) choose(active.name);
      else return;
      event.preventDefault();
      event.stopImmediatePropagation();
    }
    const aria = { controls: id, activedescendant: `${id}-${at}`, autocomplete: "list" };
    for (const [name, said] of Object.entries(aria)) box.setAttribute(`aria-${name}`, said);
    box.addEventListener("keydown", onKey, true);
    return () => {
      for (const name of Object.keys(aria)) box.removeAttribute(`aria-${name}`);
      box.removeEventListener("keydown", onKey, true);
    };
  });
  // Not scrollIntoView, which would move the notebook too.
  useLayoutEffect(() => {
    const row = list.current?.children[at] as HTMLElement | undefined;
    if (row) list.current?.scrollTo(0, row.offsetTop - list.current.clientHeight / 2);
  }, [at]);

  if (isDismissed) return null;
  if (value?.length === 0 && !typed) {
    return <p class="mentions muted">This notebook has no tables or figures yet.</p>;
  }
  if (!active) return null;
  return (
    <div
      ref={list}
      id={id}
      class="mentions"
      role="listbox"
      aria-label="Tables and figures"
      tabIndex={0}
      onMouseDown={(event) => event.preventDefault()}
    >
      {options.map(({ name, kind }, index) => (
        // biome-ignore lint/a11y/useKeyWithClickEvents: The keys go to the prompt box.
        <div
          key={name}
          id={`${id}-${index}`}
          class="option"
          role="option"
          tabIndex={-1}
          aria-selected={index === at}
          onClick={() => choose(name)}
        >
          <Icon name={kind === "table" ? "list" : "image"} />
          <strong>{name}</strong>
          <span class="about">{kind}</span>
        </div>
      ))}
    </div>
  );
}
