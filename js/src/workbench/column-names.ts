import type { Store } from "../store";

/** Each column's agent, with what tells it from another of that name. */
export function columnNames({ panes, shell }: Store) {
  const labels = shell.value?.labels ?? [];
  return panes.value.map(({ agent }, at) =>
    labels[at] ? `${agent.value.name} (${labels[at]})` : agent.value.name,
  );
}
