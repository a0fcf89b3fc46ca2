import { expect, test } from "vitest";
import { Blocks } from "../src/markdown/blocks";
import { outline, streamed, tokensOf } from "./outline";

const whole = (text: string) => outline(tokensOf(new Blocks(), text, true));
const soFar = (text: string) => outline(tokensOf(new Blocks(), text, false));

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
  ...[
    "$$",
    "so $$a\n- b\n+ c",
    "= d$$",
    "\\[\n- x",
    "\\]",
    "  - under",
    "[1][2]",
    "[2]: https://c.example",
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
  ["a **", "<p>a</p>"],
  ["a `co", "<p>a <code>co</code></p>"],
  ["`a*b` and snake_case 2 * 3", "<p><code>a*b</code> and snake_case 2 * 3</p>"],
  ["see [docs](https://exa", "<p>see docs</p>"],
  ["Intro\n| a | b |\n|--", "<p>Intro</p>"],
  ["Intro\n-", "<p>Intro</p>"],
  ["```\nx **\n``", "<pre><code>x **</code></pre>"],
  ["It costs $5 a", "<p>It costs $5 a</p>"],
  ["Run echo $HOME", "<p>Run echo $HOME</p>"],
  ["```\necho $$\nls", "<pre><code>echo $$\nls</code></pre>"],
])("half-written %j is steady", (text, expected) => {
  expect(soFar(text)).toBe(expected);
});

test.each([
  "Sales grew.[^1] So did costs.[^costs] Then[^2] more.\n\n[^costs]: Rent.\n[^1]: Ours.\n[^2]: Too.",
  "So $x^2$ and $a + b$ and \\(c_1\\) and $\\frac{1}{2}$ and $ a = b $ hold.",
  "Thus\n\n$$\na\n- b\n\\frac{c}{d}\n$$\n\nand \\[\n+ e^2\n\\] and $$f = 1$$ end.",
  "A **bold** and `code` and [link](https://a.example) and **「重要」**です.",
])("%j shows no markup while it streams, and takes nothing back", (text) => {
  const blocks = new Blocks();
  let shown = "";
  for (let end = 1; end <= text.length + 1; end++) {
    const tokens = tokensOf(blocks, text.slice(0, end), end > text.length);
    const now = outline(tokens)
      .replace(/\{(math|display):.*?\}(?![{}\n])/gs, "ƒ")
      .replace(/<.*?>/g, "")
      .trim();
    expect(now, text.slice(0, end)).not.toMatch(/[$\\^*`]/);
    // A link's text comes in its brackets, as it may be a citation.
    if (!now.includes("[")) {
      expect(now.slice(0, shown.length), text.slice(0, end)).toBe(shown);
      shown = now;
    }
  }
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
