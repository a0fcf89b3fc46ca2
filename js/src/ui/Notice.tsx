import type { ComponentChildren } from "preact";
import { Icon } from "./Icon";
import { marked } from "./marked";

interface Props {
  text: string | null | undefined;
  isError?: boolean;
  children?: ComponentChildren;
}

export function withCode(text: string) {
  return marked(text, /`([^`]+)`/, "code");
}

/** A message from the kernel, whose `commands` are set as code. Nothing without a text. */
export function Notice({ text, isError = true, children }: Props) {
  if (!text) return null;
  return (
    <div class={isError ? "notice error" : "notice"} role={isError ? "alert" : undefined}>
      {isError && <Icon name="alert" />}
      <p dir="auto">{withCode(text)}</p>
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

/** Stands in for the answer to a request: a spinner, or why there will be none. */
export function Pending({ error, children }: { error?: string; children: ComponentChildren }) {
  return error ? <Notice text={error} /> : <Busy>{children}</Busy>;
}
