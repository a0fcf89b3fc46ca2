import { useRef, useState } from "preact/hooks";
import { problemWith } from "../calls/edits";
import { useView } from "../chat/view";
import type { SettingsView } from "../protocol";
import type { Pane } from "../store";
import { CopyButton } from "../ui/CopyButton";
import { Notice, Pending } from "../ui/Notice";
import { useAction, useQuery } from "../ui/requests";
import { TextBox } from "../ui/TextBox";
import { jsonMistake } from "./json-mistake";

export function Settings({ pane }: { pane: Pane }) {
  const { value, error } = useQuery(() => pane.request<SettingsView>({ type: "settings" }), [pane]);
  if (value) return <Form pane={pane} given={value} />;
  return <Pending error={error}>Loading</Pending>;
}

type Edits = Partial<Pick<SettingsView, "mode" | "model" | "system" | Json>>;
type Json = "parameters" | "customInputs";

/** What was typed and not saved, which closing the sheet must not lose. */
const unsaved = new WeakMap<Pane, Edits>();

function Form({ pane, given }: { pane: Pane; given: SettingsView }) {
  const view = useView();
  const [edits, setEdits] = useState(unsaved.get(pane) ?? {});
  const { mode, model, system, parameters, customInputs } = { ...given, ...edits };
  const action = useAction();
  const saveButton = useRef<HTMLButtonElement>(null);

  function edit(changes: Edits | null) {
    unsaved.set(pane, changes ? { ...unsaved.get(pane), ...changes } : {});
    setEdits(unsaved.get(pane) ?? {});
  }

  function discard() {
    edit(null);
    action.clear();
    saveButton.current?.focus();
  }

  async function save(event: Event) {
    event.preventDefault();
    const configure = () =>
      pane.request({ type: "configure", mode, model, system, parameters, customInputs });
    if (await action.run(configure)) {
      unsaved.delete(pane);
      view.sheet.value = null;
    }
  }

  function jsonBox(name: Json, label: string, example: string, text: string) {
    const problem = text.trim() && (jsonMistake(text) ?? problemWith("dict", text));
    return (
      <>
        <label for={name}>{label}</label>
        <TextBox
          id={name}
          class="input mono tall"
          placeholder={example}
          spellcheck={false}
          aria-invalid={!!problem}
          value={text}
          onChange={(value) => edit({ [name]: value })}
        />
        {problem && <span class="problem">{problem}</span>}
      </>
    );
  }

  return (
    <form class="form" onSubmit={save}>
      {system !== null && (
        <>
          <label for="system">System prompt</label>
          <TextBox
            id="system"
            class="input tall"
            placeholder="None"
            value={system}
            onChange={(value) => edit({ system: value })}
          />
        </>
      )}
      {parameters !== null &&
        jsonBox("parameters", "Parameters", '{"temperature": 0.2}', parameters)}
      <label for="model">Model</label>
      <input
        id="model"
        class="input"
        list="models"
        placeholder="The agent's own"
        value={model}
        onInput={(event) => edit({ model: event.currentTarget.value })}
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
        onChange={(event) => edit({ mode: event.currentTarget.value })}
      >
        {given.modes.map((name) => (
          <option key={name}>{name}</option>
        ))}
      </select>
      {jsonBox("customInputs", "Custom inputs", '{"region": "EU"}', customInputs)}
      <div class="foot">
        <Notice text={action.error} />
        <div class="choices">
          <button ref={saveButton} type="submit" class="button primary">
            Save
          </button>
          {Object.keys(edits).length > 0 && (
            <button type="button" class="button" onClick={discard}>
              Discard changes
            </button>
          )}
          <span class="session muted">
            Session <code>{given.sessionId}</code>
            <CopyButton label="Copy session id" text={() => given.sessionId} />
          </span>
        </div>
      </div>
    </form>
  );
}
