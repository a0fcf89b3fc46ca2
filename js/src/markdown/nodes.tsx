// Turns tokens into nodes. No text ever goes through innerHTML.
import type { Token } from "markdown-it";
import { type ComponentChild, h } from "preact";
import { TableFrame } from "../tables/TableFrame";
import { ExternalLink } from "../ui/ExternalLink";
import { CodeBlock } from "./Code";
import { Formula } from "./Formula";
import { Picture } from "./Picture";

/** `isOpen` means that the last token may still grow. */
export function nodesOf(tokens: Token[], isOpen = false): ComponentChild[] {
  let children: ComponentChild[] = [];
  const parents: [Token, ComponentChild[]][] = [];
  const lastLeaf = isOpen ? tokens.findLast((token) => token.nesting === 0) : undefined;
  for (const token of tokens) {
    if (token.hidden) continue;
    if (token.nesting === 1) {
      parents.push([token, children]);
      children = [];
    } else if (token.nesting === -1) {
      const [opening, siblings] = parents.pop() ?? [token, []];
      siblings.push(container(opening, children));
      children = siblings;
    } else if (token.type === "inline") {
      if (token.meta) children.push(<TaskBox isChecked={token.meta.isChecked === true} />);
      for (const node of nodesOf(token.children ?? [])) children.push(node);
    } else {
      children.push(leaf(token, token === lastLeaf));
    }
  }
  return children;
}

function container(token: Token, children: ComponentChild[]) {
  const attributes = Object.fromEntries(token.attrs ?? []);
  if (token.tag === "a") {
    const href = String(attributes.href);
    return <ExternalLink href={href}>{children}</ExternalLink>;
  }
  const element = h(token.tag, attributes, children);
  if (token.tag !== "table") return element;
  return (
    <TableFrame earlier={token.meta?.earlierRows as Token[][]} draw={nodesOf}>
      {element}
    </TableFrame>
  );
}

function leaf(token: Token, isOpen: boolean): ComponentChild {
  switch (token.type) {
    case "softbreak":
    case "hardbreak":
      return <br />;
    case "hr":
      return <hr />;
    case "code_inline":
      return <code>{token.content}</code>;
    case "fence":
    case "code_block": {
      const language = token.info.trim().split(/\s/)[0] ?? "";
      return <CodeBlock code={token.content.replace(/\n$/, "")} {...{ language, isOpen }} />;
    }
    case "math":
      return <Formula source={token.content} isDisplay={token.block} />;
    case "mark":
      return <sup class="reference">{token.content}</sup>;
    case "image":
      return <Picture url={String(token.attrGet("src"))} label={token.content} />;
    default:
      return token.content;
  }
}

function TaskBox({ isChecked }: { isChecked: boolean }) {
  return (
    <input type="checkbox" checked={isChecked} aria-label="Done" aria-disabled tabIndex={-1} />
  );
}
