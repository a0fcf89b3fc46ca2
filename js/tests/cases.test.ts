import { expect, test } from "vitest";
import cases from "../../tests/answers/cases.json";
import hostile from "../../tests/answers/pathological.json";
import { outline, streamed } from "./outline";

for (const [topic, examples] of Object.entries(cases)) {
  test.each(examples)(`${topic}: %j`, (text, expected) => {
    for (const step of [1, text.length]) {
      expect(outline(streamed(text, step, topic === "cut"))).toBe(expected);
    }
  });
}

function cpuMs(text: string) {
  const before = process.cpuUsage().user;
  streamed(text, text.length);
  return (process.cpuUsage().user - before) / 1000;
}

test.each(hostile)("%j and many of %j cost about what prose does", (head, piece) => {
  const filled = (unit: string) => unit.repeat(30_000 / unit.length);
  const usual = cpuMs(filled("Some **bold** and [a](https://a.example). "));
  expect(cpuMs(head + filled(piece))).toBeLessThan(30 * usual + 500);
});
