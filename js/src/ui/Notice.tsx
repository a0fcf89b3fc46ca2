import type { ComponentChildren } from "preact";
import { Icon } from "./Icon";

interface Props {
  text: string | null | undefined;
  isError?: boolean;
  children?: ComponentChildren;
}

/** A message from the kernel, whose `commands` are set as code. Nothing without a text. */
export function Notice({ text, isError = true, children }: Props) {
  if (!text) return null;
  const pieces = text
    .split(/`([^`]+)`/)
    .map((piece, at) => (at % 2 ? <code>{piece}</code> : piece));
  return (
    <div class={isError ? "notice error" : "notice"} role={isError ? "alert" : undefined}>
      {isError && <Icon name="alert" />}
      <p dir="auto">{pieces}</p>
      {children}
    </div>
  );
}

export function Busy({ children }: { children: ComponentChildren }) {
  return (
    <p class="busy">
      <Icon name="spinner" />
      {children}
    </p>
  );
}
