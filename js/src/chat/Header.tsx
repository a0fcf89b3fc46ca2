import type { Pane } from "../store";
import { ExternalLink } from "../ui/ExternalLink";
import { Icon, IconButton, type IconName } from "../ui/Icon";
import { type Sheet, useView } from "./view";

export function Header() {
  const view = useView();
  const { store, look, isPresenting } = view;
  const shell = store.shell.value;
  const [pane] = store.panes.value;
  const isChat = pane && (shell?.mode === "chat" || shell?.mode === "pick");
  const hasTurns = store.panes.value.some(({ turns }) => turns.value.length > 0);
  const fallback = pane ? "Comparison" : shell ? "Pick an agent" : "";
  return (
    <div class="header">
      {isChat ? (
        <Identity pane={pane} title={look.value.title} />
      ) : (
        <div class="identity">
          <strong>{look.value.title || fallback}</strong>
        </div>
      )}
      {pane && shell?.mode !== "rerun" && (
        <IconButton
          icon="plus"
          label="New conversation"
          disabled={!hasTurns}
          onClick={() => {
            view.sheet.value = null;
            view.attempt(store.request({ type: "new" }));
          }}
        />
      )}
      {pane && shell?.mode === "pick" && (
        <SheetButton sheet="agents" icon="swap" label="Switch agent" />
      )}
      {pane && (!!shell?.others.length || (isChat && (shell.keeps || hasTurns))) && (
        <SheetButton sheet="conversations" icon="list" label="Conversations" />
      )}
      {pane && <SheetButton sheet="export" icon="download" label="Export" />}
      {isChat && <SheetButton sheet="settings" icon="settings" label="Settings" />}
      {pane && (
        <IconButton
          icon={isPresenting.value ? "shrink" : "expand"}
          label={isPresenting.value ? "Leave full screen" : "Present"}
          onClick={() => {
            isPresenting.value = !isPresenting.value;
          }}
        />
      )}
    </div>
  );
}

export function Identity({ pane, title }: { pane: Pane; title?: string }) {
  const { name, kind, links, isConnecting, failure } = pane.agent.value;
  const status = pane.status.value;
  const isBusy = isConnecting || status === "running";
  const isBad = useView().store.link.isGone.value || failure;
  const mood = isBad ? "bad" : status === "interrupted" ? "waiting" : isBusy ? "busy" : "good";
  return (
    <div class="identity">
      <span class={`dot ${kind || failure || isBusy ? mood : ""}`} />
      <strong dir="auto" title={name}>
        {title || name}
      </strong>
      <span class="kind">{kind ?? (isConnecting && "Connecting")}</span>
      {Object.entries(links).map(([label, url]) => (
        <ExternalLink key={label} href={url} class="out-link debug">
          {label}
          <Icon name="out" />
        </ExternalLink>
      ))}
    </div>
  );
}

function SheetButton({ sheet, ...rest }: { sheet: Sheet; icon: IconName; label: string }) {
  const view = useView();
  const isOpen = view.sheet.value === sheet;
  return (
    <IconButton
      {...rest}
      class="debug"
      aria-expanded={isOpen}
      onClick={() => {
        view.sheet.value = isOpen ? null : sheet;
      }}
    />
  );
}
