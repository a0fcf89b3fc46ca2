// For pytest: reads [text, step, isCut] from each line of its input, and writes the outline.
import { createInterface } from "node:readline";
import { outline, streamed } from "./outline";

for await (const line of createInterface({ input: process.stdin })) {
  const [text, step, isCut] = JSON.parse(line);
  console.log(JSON.stringify(outline(streamed(text, step, isCut))));
}
