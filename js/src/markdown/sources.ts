// `[1]: https://...` and its citations. CommonMark hides such a line, which would lose a source.
import type { MarkdownIt, StateCore, StateInline } from "markdown-it";
import { CITATION, DEFINITION, matchAt } from "./patterns";

const IS_NUMBER = /^\d+$/;

function define({ tokens, env, md }: StateCore) {
  tokens.forEach((token, at) => {
    if (tokens[at - 1]?.type !== "paragraph_open" || !token.content.includes("]:")) return;
    token.content = token.content.replace(DEFINITION, (line, label, bracketed, bare) => {
      const href = md.normalizeLink(bracketed ?? bare);
      if (!md.validateLink(href)) return line;
      env.references ??= {};
      env.references[md.utils.normalizeReference(label)] ??= { href, title: "" };
      return href.startsWith("data:") ? "" : line;
    });
  });
}

/** A number, or one of several labels in a row, is a link of its own and keeps its brackets. */
function citation(state: StateInline, silent: boolean) {
  const { src, pos, env, md } = state;
  const match = !silent && env.references && src[pos] === "[" && matchAt(CITATION, src, pos);
  if (!match || state.level > 0 || pos + match[0].length > state.posMax) return false;
  const [whole, label = "", next = ""] = match;
  const [own, other] = [label, next].map(
    (each) => env.references?.[md.utils.normalizeReference(each)],
  );
  const isCitation = IS_NUMBER.test(label)
    ? own || IS_NUMBER.test(next)
    : own && (other || src[pos - 1] === "]");
  if (!isCitation) return false;
  state.pending += "[";
  if (own) state.push("link_open", "a", 1).attrSet("href", own.href);
  state.pending += label;
  if (own) state.push("link_close", "a", -1);
  state.pending += "]";
  state.pos += whole.length;
  return true;
}

export function sources(md: MarkdownIt) {
  md.block.ruler.disable("reference");
  md.core.ruler.before("inline", "define", define);
  md.inline.ruler.before("link", "citation", citation);
}
