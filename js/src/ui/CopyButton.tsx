import { useState } from "preact/hooks";
import { IconButton } from "./Icon";

/** For frames that deny the clipboard API, and for pages served over plain HTTP. */
function copyByCommand(text: string) {
  const fill = (event: ClipboardEvent) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
    event.stopPropagation();
  };
  window.addEventListener("copy", fill, true);
  const isCopied = document.execCommand("copy");
  window.removeEventListener("copy", fill, true);
  return isCopied;
}

export function CopyButton({ label, text }: { label: string; text: () => string }) {
  const [outcome, setOutcome] = useState<boolean>();
  async function copy() {
    try {
      await navigator.clipboard.writeText(text());
      setOutcome(true);
    } catch {
      setOutcome(copyByCommand(text()));
    }
    setTimeout(() => setOutcome(undefined), 1500);
  }
  if (outcome === undefined) return <IconButton icon="copy" label={label} onClick={copy} />;
  const said = outcome ? "Copied" : "This page may not copy. Select the text instead.";
  return <IconButton icon={outcome ? "check" : "alert"} label={said} onClick={copy} />;
}
