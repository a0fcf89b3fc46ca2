import { useState } from "preact/hooks";
import { useView } from "../chat/view";
import { CodeBlock } from "../markdown/Code";
import type { ExportedTest } from "../protocol";
import type { Pane } from "../store";
import { download } from "../ui/download";
import { Icon } from "../ui/Icon";
import { Notice } from "../ui/Notice";
import { useAction } from "../ui/requests";
import { columnNames } from "../workbench/column-names";

const FORMATS = [
  {
    format: "markdown",
    name: "Markdown",
    file: "conversation.md",
    about: "For a ticket or a pull request",
  },
  { format: "html", name: "HTML", file: "conversation.html", about: "One page, with no scripts" },
] as const;

export function Export() {
  const { store } = useView();
  const panes = store.panes.value;
  const [column, setColumn] = useState(0);
  const pane = panes[column];
  const session = panes.length > 1 ? `compare.sessions[${column}]` : "chat.session";
  return (
    <div class="export">
      {panes.length > 1 && (
        <select
          class="input"
          aria-label="Column to export"
          value={column}
          onChange={(event) => setColumn(event.currentTarget.selectedIndex)}
        >
          {columnNames(store).map((name, at) => (
            <option key={at} value={at}>
              {name}
            </option>
          ))}
        </select>
      )}
      {pane && <Formats key={pane.key} pane={pane} />}
      <p class="label">
        To continue or replay it later: <code>{session}.save("chat.jsonl")</code>
      </p>
    </div>
  );
}

function Formats({ pane }: { pane: Pane }) {
  const action = useAction();
  const [exported, setExported] = useState<ExportedTest>();
  async function asTest() {
    const made = await pane.request<ExportedTest>({ type: "export", format: "test" });
    setExported(made);
    for (const { name, text } of [made.conversation, made.test]) download(name, text);
  }
  return (
    <div>
      {FORMATS.map(({ format, name, file, about }) => (
        <Format
          key={format}
          {...{ name, about }}
          onClick={() =>
            action.run(async () =>
              download(file, await pane.request<string>({ type: "export", format })),
            )
          }
        />
      ))}
      <Format name="As a test" about="Two files for pytest" onClick={() => action.run(asTest)} />
      <Notice text={action.error} />
      {exported && <Test {...exported} />}
    </div>
  );
}

function Format({ name, about, onClick }: { name: string; about: string; onClick: () => void }) {
  return (
    <button type="button" class="option" onClick={onClick}>
      <Icon name="download" />
      <strong>{name}</strong>
      <span class="about">{about}</span>
    </button>
  );
}

/** Each file has a button too, as a browser may hold back the second download of one click. */
function Test({ test, conversation, notes }: ExportedTest) {
  return (
    <div class="exported">
      <p role="status">
        Put both files in one folder, and run <code>pytest</code> there.
      </p>
      <div class="downloads">
        {[test, conversation].map(({ name, text }) => (
          <button key={name} type="button" class="button" onClick={() => download(name, text)}>
            <Icon name="download" />
            {name}
          </button>
        ))}
      </div>
      {notes.map((note) => (
        <Notice key={note} text={note} isError={false} />
      ))}
      <CodeBlock label="Python" code={test.text} language="python" />
    </div>
  );
}
