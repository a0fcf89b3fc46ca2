// CommonMark with tables, task lists, footnotes and math. Raw HTML stays text.
// agentwidget/render/markdown/ has the same rules for the exports, in files of the same names.
import MarkdownIt, { type Env, type Token } from "markdown-it";
import cjkFriendly from "markdown-it-cjk-friendly";
import { isSafeUrl } from "../ui/ExternalLink";
import { Footnotes, footnotes } from "./footnotes";
import { layout } from "./layout";
import { leniency } from "./leniency";
import { limits } from "./limits";
import { math } from "./math-rules";
import { mendEnd } from "./mend";
import { sources } from "./sources";

interface Context extends Env {
  /** The text's end is still being written. */
  isOpen: boolean;
  /** The text ends before its writer meant it to. */
  isCut: boolean;
  footnotes: Footnotes;
}

export function newContext(isOpen: boolean): Context {
  return { isOpen, isCut: false, footnotes: new Footnotes() };
}

function create() {
  const md = new MarkdownIt({ linkify: true });
  md.linkify.set({ fuzzyLink: false, fuzzyEmail: false });
  md.validateLink = (url) => isSafeUrl(url) || isInlineImage(url);
  for (const plugin of [cjkFriendly, limits, leniency, math, footnotes, sources, layout]) {
    md.use(plugin);
  }
  md.core.ruler.before("inline", "mend", mendEnd);
  return md;
}

let parser: ReturnType<typeof create> | undefined;

export function parse(source: string, context: Context): Token[] {
  parser ??= create();
  return parser.parse(source, context);
}

export function isInlineImage(url: string) {
  return /^data:image\/(png|jpeg|gif|webp);/.test(url);
}
