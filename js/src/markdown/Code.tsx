import type { ComponentChild } from "preact";
import { useMemo, useState } from "preact/hooks";
import { CopyButton } from "../ui/CopyButton";
import { addChore } from "../ui/chores";
import { useEnhancement } from "../ui/chunks";
import { Scroller } from "../ui/Scroller";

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

interface Source {
  code: string;
  language: string;
}

/** The words come first, and their colours once the highlighter is here and the page has a moment. */
function Coloured({ code, language }: Source) {
  const [coloured, setColoured] = useState<{ code: string; nodes: ComponentChild }>();
  // Compiling a language, finding the colours and drawing them may each take 20 ms.
  function colour({ highlighted }: typeof import("../chunks/highlight")) {
    highlighted("", language);
    addChore(() => {
      const nodes = highlighted(code, language, inRuns);
      addChore(() => setColoured({ code, nodes }));
    });
  }
  useEnhancement("highlight", colour, [code, language]);
  return <>{coloured?.code === code ? coloured.nodes : inRuns(code)}</>;
}

export function Highlighted({ code, language }: Source) {
  return language ? <Coloured {...{ code, language }} /> : inRuns(code);
}

export function Code(source: Source) {
  return (
    <code>
      <Highlighted {...source} />
    </code>
  );
}

interface Props extends Source {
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
