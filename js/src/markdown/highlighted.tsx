import hljs from "highlight.js/lib/core";
import bash from "highlight.js/lib/languages/bash";
import javascript from "highlight.js/lib/languages/javascript";
import json from "highlight.js/lib/languages/json";
import python from "highlight.js/lib/languages/python";
import sql from "highlight.js/lib/languages/sql";
import yaml from "highlight.js/lib/languages/yaml";
import type { ComponentChild } from "preact";

const LONGEST = 20_000;
const PIECES = /<span class="([^"]*)">|<\/span>|[^<]+/g;
const ESCAPES: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', "#x27": "'" };

let isReady = false;

function prepare() {
  const languages = { bash, javascript, json, python, sql, yaml };
  for (const [name, language] of Object.entries(languages)) hljs.registerLanguage(name, language);
  hljs.registerAliases(["shell", "console"], { languageName: "bash" });
  hljs.registerAliases(["ts", "typescript"], { languageName: "javascript" });
  isReady = true;
}

/** `text` draws each run of plain text. */
export function highlighted(
  code: string,
  language: string,
  text: (run: string) => ComponentChild = (run) => run,
): ComponentChild {
  if (!isReady) prepare();
  if (code.length > LONGEST || !hljs.getLanguage(language)) return text(code);
  const scopes: string[] = [];
  const nodes: ComponentChild[] = [];
  // highlight.js only offers markup, made of spans and five escapes.
  for (const [piece, scope] of hljs.highlight(code, { language }).value.matchAll(PIECES)) {
    if (scope !== undefined) scopes.push(scope);
    else if (piece === "</span>") scopes.pop();
    else {
      const run = text(piece.replace(/&(#?\w+);/g, (all, name) => ESCAPES[name] ?? all));
      nodes.push(scopes.length ? <span class={scopes.at(-1)}>{run}</span> : run);
    }
  }
  return nodes;
}
