// A page's first answer would wait for the parser to be built and compiled, and for its fonts.
import { render } from "preact";
import { type View, ViewContext } from "../chat/view";
import { whenIdle } from "../ui/later";
import { Markdown } from "./Markdown";

const SAMPLE = `### A heading

Some **bold** words, some in *italics*, and \`code\` in a line, as an answer has them.

- An item
1. Another

| Name | Value |
|---|---|
| A cell with more words | 1.5 |

\`\`\`
x = f("y")
\`\`\`

The end`;

let isWarm = false;

/** Draws a sample once the page is idle, and takes it away before a frame can show it. */
export function warmUp(view: View) {
  return whenIdle(() => {
    const app = view.root.querySelector(".app");
    if (isWarm || !app) return;
    isWarm = true;
    const place = app.appendChild(document.createElement("div"));
    place.style.position = "absolute";
    const texts = [false, true, false].map((done) => <Markdown text={SAMPLE} done={done} />);
    render(<ViewContext.Provider value={view}>{texts}</ViewContext.Provider>, place);
    place.offsetHeight;
    render(null, place);
    place.remove();
  });
}
