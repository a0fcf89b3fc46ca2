import { useState } from "preact/hooks";
import { problemWith } from "../calls/edits";
import { useView } from "../chat/view";
import type { SettingsView } from "../protocol";
import type { Pane } from "../store";
import { CopyButton } from "../ui/CopyButton";
import { Busy, Notice } from "../ui/Notice";
import { useAction, useQuery } from "../ui/requests";
import { TextBox } from "../ui/TextBox";

export function Settings({ pane }: { pane: Pane }) {
  const { value, error } = useQuery(() => pane.request<SettingsView>({ type: "settings" }), [pane]);
  if (value) return <Form pane={pane} given={value} />;
  return error ? <Notice text={error} /> : <Busy>Loading</Busy>;
}

function Form({ pane, given }: { pane: Pane; given: SettingsView }) {
  const view = useView();
  const [mode, setMode] = useState(given.mode);
  const [model, setModel] = useState(given.model);
  const [customInputs, setCustomInputs] = useState(given.customInputs);
  const action = useAction();
  const problem = customInputs.trim() && problemWith("dict", customInputs);

  async function save(event: Event) {
    event.preventDefault();
    const configure = () => pane.request({ type: "configure", mode, model, customInputs });
    if (!problem && (await action.run(configure))) view.sheet.value = null;
  }

  return (
    <form class="form" onSubmit={save}>
      <label for="model">Model</label>
      <input
        id="model"
        class="input"
        list="models"
        placeholder="The agent's own"
        value={model}
        onInput={(event) => setModel(event.currentTarget.value)}
      />
      <datalist id="models">
        {given.models.map((name) => (
          <option key={name} value={name} />
        ))}
      </datalist>
      <label for="mode">Mode</label>
      <select
        id="mode"
        class="input"
        value={mode}
        onChange={(event) => setMode(event.currentTarget.value)}
      >
        {given.modes.map((name) => (
          <option key={name}>{name}</option>
        ))}
      </select>
      <label for="inputs">Custom inputs</label>
      <TextBox
        id="inputs"
        class="input mono tall"
        placeholder='{"region": "EU"}'
        spellcheck={false}
        aria-invalid={!!problem}
        value={customInputs}
        onChange={setCustomInputs}
      />
      {problem && <span class="problem">{problem}</span>}
      <Notice text={action.error} />
      <div class="choices">
        <button type="submit" class="button primary">
          Save
        </button>
        <span class="session muted">
          Session <code>{given.sessionId}</code>
          <CopyButton label="Copy session id" text={() => given.sessionId} />
        </span>
      </div>
    </form>
  );
}
