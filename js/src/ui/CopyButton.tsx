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

/** Safari takes a text that is still to come only as an item, and only during the click. */
function write(text: string | Promise<string>) {
  if (typeof text === "string") return navigator.clipboard.writeText(text);
  const blob = text.then((it) => new Blob([it], { type: "text/plain" }));
  return navigator.clipboard.write([new ClipboardItem({ "text/plain": blob })]);
}

export function CopyButton({ label, text }: { label: string; text(): string | Promise<string> }) {
  const [outcome, setOutcome] = useState<boolean>();
  async function copy() {
    const copied = text();
    try {
      await write(copied);
      setOutcome(true);
    } catch {
      // Whoever promised the text says why it did not come.
      setOutcome(await Promise.resolve(copied).then(copyByCommand, () => undefined));
    }
    setTimeout(() => setOutcome(undefined), 1500);
  }
  if (outcome === undefined) return <IconButton icon="copy" label={label} onClick={copy} />;
  const said = outcome ? "Copied" : "This page may not copy. Select the text instead.";
  return <IconButton icon={outcome ? "check" : "alert"} label={said} onClick={copy} />;
}
