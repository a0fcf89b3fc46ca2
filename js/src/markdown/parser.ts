// CommonMark with tables, task lists, footnotes and math. Raw HTML stays text.
import MarkdownIt, { type Env, type StateCore, type Token } from "markdown-it";
import { isSafeUrl } from "../ui/ExternalLink";
import { footnotes } from "./footnotes";
import { leniency } from "./leniency";
import { math } from "./math-rules";
import { mendEnd } from "./mend";

export interface Context extends Env {
  /** The text's end is still being written. */
  isOpen: boolean;
  /** Each footnote's number, by its label. */
  footnotes: Map<string, number>;
}

function markTasks({ tokens }: StateCore) {
  tokens.forEach((token, at) => {
    const item = tokens[at - 2];
    const box = item?.type === "list_item_open" && /^\[([ xX])\] /.exec(token.content);
    if (box && token.type === "inline") {
      token.meta = { isChecked: box[1] !== " " };
      token.content = token.content.slice(4);
      item.attrSet("class", "task");
    }
  });
}

function create() {
  const md = new MarkdownIt({ linkify: true }).use(math).use(footnotes);
  md.linkify.set({ fuzzyLink: false, fuzzyEmail: false });
  md.validateLink = (url) => isSafeUrl(url) || isInlineImage(url);
  md.core.ruler.after("block", "mend", mendEnd);
  md.core.ruler.after("block", "tasks", markTasks);
  return md.use(leniency);
}

let parser: ReturnType<typeof create> | undefined;

export function parse(source: string, context: Context): Token[] {
  parser ??= create();
  return parser.parse(source, context);
}

export function isInlineImage(url: string) {
  return /^data:image\/(png|jpeg|gif|webp);/.test(url);
}
