import { CodeBlock } from "../markdown/Code";
import type { Clip } from "../protocol";
import { count } from "../ui/format";

export function ClipBlock({ label, clip }: { label: string; clip: Clip | null }) {
  if (!clip) return null;
  return (
    <div class="clip">
      <CodeBlock label={label} code={clip.text} language={/^[[{]/.test(clip.text) ? "json" : ""} />
      {clip.cut > 0 && <p class="muted">{count(clip.cut, "more character")} not shown</p>}
    </div>
  );
}
