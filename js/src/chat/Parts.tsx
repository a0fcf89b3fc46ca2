import { computed, type Signal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { useErrorBoundary, useMemo, useState } from "preact/hooks";
import { CallRow } from "../calls/CallRow";
import { Card } from "../calls/Card";
import { isOpen } from "../calls/form";
import { Files } from "../files/Files";
import { Markdown } from "../markdown/Markdown";
import type { Part, ReasoningPart, TextPart } from "../protocol";
import type { Pane, Turn } from "../store";
import { Answer } from "../tables/TableFrame";
import { Fold } from "../ui/Fold";
import { count } from "../ui/format";
import { MoreButton } from "../ui/MoreButton";
import { Notice } from "../ui/Notice";
import type { TurnProps } from "./Turn";

const SHOWN_PARTS = 100;

/** In a very long turn, early calls that simply worked give way to one button. */
export function Parts({ pane, turn, isSaved }: TurnProps) {
  const [shown, setShown] = useState(SHOWN_PARTS);
  const parts = turn.parts.value;
  const rows = parts.flatMap((part, index) => {
    const now = part.peek();
    const isRoutine = now.kind === "call" && now.state === "done" && !now.approval;
    if (isRoutine && index < parts.length - shown) return [];
    return <PartRow key={index} {...{ pane, turn, part, index, isSaved }} />;
  });
  return (
    <>
      {rows.length < parts.length && (
        <MoreButton
          detail={count(parts.length - rows.length, "call")}
          onClick={() => setShown(shown + 5 * SHOWN_PARTS)}
        >
          Show earlier
        </MoreButton>
      )}
      {rows}
    </>
  );
}

interface PartProps {
  pane: Pane;
  turn: Turn;
  part: Signal<Part>;
  index: number;
  isSaved: boolean;
}

function PartRow({ pane, turn, part: signal, index, isSaved }: PartProps) {
  const part = signal.value;
  const [error] = useErrorBoundary();
  const answer = useMemo(() => {
    const isDone = computed(() => "done" in signal.value && signal.value.done);
    return { pane, turn: turn.index, part: index, isDone };
  }, [pane, turn, index, signal]);
  if (error) {
    return (
      <div>
        <Notice isError={false} text="This could not be drawn, so here is its source." />
        <pre>{"text" in part ? part.text : JSON.stringify(part, null, 2)}</pre>
      </div>
    );
  }
  let drawn: ComponentChildren;
  if (part.kind === "file") drawn = <Files pane={pane} files={[part.file]} />;
  else if (part.kind !== "call") {
    drawn = (
      <Answer.Provider value={answer}>
        <Words part={part} isCut={isCut(turn, index)} />
      </Answer.Provider>
    );
  } else if (part.state === "waiting" && isOpen(part) && part.approval.canUndo && !isSaved) {
    drawn = <Card key={part.key} pane={pane} call={part} />;
  } else drawn = <CallRow key={part.key} {...{ pane, turn }} call={part} />;
  const isNewSpeaker = part.agent && part.agent !== turn.parts.peek()[index - 1]?.peek().agent;
  return (
    <>
      {isNewSpeaker && (
        <p class="speaker" dir="auto">
          {part.agent}
        </p>
      )}
      {drawn}
    </>
  );
}

/** Only the last part reads the turn's head, so that the others are not drawn again with it. */
function isCut(turn: Turn, index: number) {
  const isLast = index === turn.parts.peek().length - 1;
  return isLast && ["stopped", "failed"].includes(turn.head.value.status);
}

function Words({ part, isCut }: { part: TextPart | ReasoningPart; isCut: boolean }) {
  if (!part.text) return null;
  const words = () => <Markdown text={part.text} done={part.done} isCut={isCut} />;
  if (part.kind === "text") return words();
  return (
    <Fold class="reasoning" summary="Reasoning">
      {words}
    </Fold>
  );
}
