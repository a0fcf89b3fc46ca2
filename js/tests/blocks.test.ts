import type { Token } from "markdown-it";
import { expect, test } from "vitest";
import { Blocks } from "../src/markdown/blocks";

/** The tokens as compact markup, with what a reader would see between the tags. */
function outline(tokens: Token[]): string {
  return tokens
    .map((token) => {
      if (token.children && token.type === "inline") return outline(token.children);
      if (token.hidden) return "";
      if (token.type === "table_open")
        return `<table>${outline(((token.meta?.earlierRows as Token[][]) ?? []).flat())}`;
      if (token.nesting) return token.nesting > 0 ? `<${token.tag}>` : `</${token.tag}>`;
      return token.type === "text" ? token.content : `{${token.type}:${token.content}}`;
    })
    .join("");
}

function tokensOf(blocks: Blocks, text: string, done: boolean) {
  while (!blocks.advance(text, done));
  return [...blocks.finished.flat(), ...blocks.open];
}

const whole = (text: string) => outline(tokensOf(new Blocks(), text, true));
const soFar = (text: string) => outline(tokensOf(new Blocks(), text, false));

function streamed(text: string, step = 1) {
  const blocks = new Blocks();
  for (let end = step; end < text.length; end += step) tokensOf(blocks, text.slice(0, end), false);
  return tokensOf(blocks, text, true);
}

const PIECES = [
  ...[
    "Some *text* here",
    "# Title",
    "Title\n===",
    "- one\n- two",
    "- loose\n\n- list",
    "1. a\n2. b",
  ],
  ...[
    "  indented more",
    "    code",
    "```py\nx = 1\n\ny\n```",
    "> quote\nlazy",
    "---",
    "<b>raw</b>",
  ],
  ...[
    "| a | b |\n|---|---|\n| 1 | 2 |",
    "$$\nx\n$$",
    "- [x] done",
    "[ref]: https://a.example",
    "[ref]",
  ],
  ...[
    "note[^a]",
    "[^a]: The note",
    "**",
    "12",
    "~~~",
    "windows\r\nline",
    "> [q]: https://b.example",
    "[q]",
  ],
];

test("any split of a text ends as the whole text does", () => {
  let seed = 1;
  const random = (below: number) => {
    seed = (seed * 48271) % 2147483647;
    return seed % below;
  };
  for (let round = 0; round < 1500; round++) {
    const pieces = Array.from(
      { length: 5 },
      () => PIECES[random(PIECES.length)] + "\n".repeat(1 + random(2)),
    );
    const text = pieces.join("");
    expect(outline(streamed(text, 1 + random(4))), JSON.stringify(text)).toBe(whole(text));
  }
}, 60_000);

test.each([
  ["a **bo", "<p>a <strong>bo</strong></p>"],
  ["a **bold*", "<p>a <strong>bold</strong></p>"],
  ["a **bold *and ", "<p>a <strong>bold <em>and</em></strong></p>"],
  ["a **", "<p>a </p>"],
  ["a `co", "<p>a {code_inline:co}</p>"],
  ["`a*b` and snake_case 2 * 3", "<p>{code_inline:a*b} and snake_case 2 * 3</p>"],
  ["see [docs](https://exa", "<p>see docs</p>"],
  ["Intro\n| a | b |\n|--", "<p>Intro</p>"],
  ["Intro\n-", "<p>Intro</p>"],
  ["```\nx **\n``", "{fence:x **\n}"],
])("half-written %j is steady", (text, expected) => {
  expect(soFar(text)).toBe(expected);
});

test.each([
  ["$5 to $10, and $x^2$", "<p>$5 to $10, and {math:x^2}</p>"],
  ["$5-$10 or US$3/US$4", "<p>$5-$10 or US$3/US$4</p>"],
  ["**$5** and **$6**", "<p><strong>$5</strong> and <strong>$6</strong></p>"],
  ["$HOME/$USER", "<p>$HOME/$USER</p>"],
  ["\\(a_1\\) and \\[1\\]", "<p>{math:a_1} and [1]</p>"],
  ["match [^a-z] here", "<p>match [^a-z] here</p>"],
  ["ARRAY<STRUCT<id:INT>>", "<p>ARRAY<STRUCT<id:INT>></p>"],
])("%j keeps its meaning", (text, expected) => {
  expect(outline(streamed(text))).toBe(expected);
});

test.each([
  ["table", (n: number) => `| w${n} | x |\n`, "| a | b |\n|---|---|\n"],
  ["list", (n: number) => `1. w${n}\n`, ""],
  ["paragraph", (n: number) => `The w${n} stands. `, ""],
  ["quote", (n: number) => `> w${n}\n`, ""],
  ["fence", (n: number) => `w${n}\n`, "```\n"],
])(
  "a giant %s keeps every word, in order",
  (_name, line, head) => {
    const numbers = Array.from({ length: 6000 }, (_, n) => n);
    const text = head + numbers.map(line).join("");
    for (const step of [1999, text.length]) {
      expect(outline(streamed(text, step)).match(/w\d+/g)).toEqual(numbers.map((n) => `w${n}`));
    }
  },
  60_000,
);

test("a giant numbered list goes on counting", () => {
  let next = 1;
  for (const token of streamed("1. item\n".repeat(9000), 997)) {
    if (token.type === "ordered_list_open") expect(Number(token.attrGet("start") ?? 1)).toBe(next);
    if (token.type === "list_item_open") next++;
  }
  expect(next).toBe(9001);
}, 60_000);

test("a table loses no cell to a pipe", () => {
  const cells = (row: string) => whole(`| a | b |\n|---|---|\n${row}`).split("<tbody>")[1];
  expect(cells("| `a || b` | joins |")).toContain("<td>{code_inline:a || b}</td><td>joins</td>");
  expect(cells("| $|x|$ | size |")).toContain("<td>{math:|x|}</td><td>size</td>");
  expect(cells("|$5|$10|extra|")).toContain("<td>$5</td><td>$10|extra</td>");
});

test("bold works next to CJK punctuation", () => {
  expect(whole("**注意：**请访问")).toBe("<p><strong>注意：</strong>请访问</p>");
  expect(whole("这是**「重要」**的")).toBe("<p>这是<strong>「重要」</strong>的</p>");
});
