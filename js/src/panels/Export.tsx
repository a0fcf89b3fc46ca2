import type { Pane } from "../store";
import { download } from "../ui/download";
import { Icon } from "../ui/Icon";
import { Notice } from "../ui/Notice";
import { useAction } from "../ui/requests";

const FORMATS = [
  {
    format: "markdown",
    name: "Markdown",
    file: "conversation.md",
    about: "For a ticket or a pull request",
  },
  { format: "html", name: "HTML", file: "conversation.html", about: "One page, with no scripts" },
] as const;

export function Export({ pane }: { pane: Pane }) {
  const action = useAction();
  return (
    <div class="options">
      {FORMATS.map(({ format, name, file, about }) => (
        <button
          key={format}
          type="button"
          class="option"
          onClick={() =>
            action.run(async () =>
              download(file, await pane.request<string>({ type: "export", format })),
            )
          }
        >
          <Icon name="download" />
          <strong>{name}</strong>
          <span class="about">{about}</span>
        </button>
      ))}
      <Notice text={action.error} />
      <p class="label">
        To continue or replay it later: <code>chat.session.save("chat.jsonl")</code>
      </p>
    </div>
  );
}
