import type { ComponentChild } from "preact";
import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import { CopyButton } from "../ui/CopyButton";
import { whenIdle } from "../ui/later";
import { Scroller } from "../ui/Scroller";
import { highlighted } from "./highlight";

const RUN_CHARS = 8000;

/** Long text in runs, so that the browser lays out only the ones in sight. */
export function inRuns(text: string) {
  if (text.length <= RUN_CHARS) return text;
  const runs = [];
  for (let from = 0, to = 0; from < text.length; from = to) {
    const newline = text.slice(from + RUN_CHARS / 2, from + RUN_CHARS).indexOf("\n");
    to = newline < 0 ? from + RUN_CHARS : from + RUN_CHARS / 2 + newline + 1;
    if (/[\udc00-\udfff]/.test(text[to] ?? "")) to++;
    runs.push(<span class="run">{text.slice(from, to)}</span>);
  }
  return runs;
}

/** The words come first, and their colours when the page has a moment. */
export function Code({ code, language }: { code: string; language: string }) {
  const [coloured, setColoured] = useState<{ code: string; nodes: ComponentChild }>();
  useLayoutEffect(() => {
    const colour = () => setColoured({ code, nodes: highlighted(code, language, inRuns) });
    return language ? whenIdle(colour) : undefined;
  }, [code, language]);
  return <code>{coloured?.code === code ? coloured.nodes : inRuns(code)}</code>;
}

interface Props {
  code: string;
  language: string;
  label?: string;
  /** Code that is still being written is not highlighted, which would be quadratic. */
  isOpen?: boolean;
}

export function CodeBlock({ code, language, label, isOpen }: Props) {
  return useMemo(
    () => (
      <div class="code" dir="ltr">
        <div class="code-bar">
          <span>{label ?? language}</span>
          <CopyButton label={label ? `Copy as ${label}` : "Copy code"} text={() => code} />
        </div>
        <Scroller>
          <pre>
            <Code code={code} language={isOpen ? "" : language} />
          </pre>
        </Scroller>
      </div>
    ),
    [code, language, label, isOpen],
  );
}
