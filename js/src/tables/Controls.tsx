import { useEffect, useRef, useState } from "preact/hooks";
import type { InAnswer, InCall, InFile, TableResult } from "../protocol";
import type { Pane } from "../store";
import { CopyButton } from "../ui/CopyButton";
import { download } from "../ui/download";
import { Icon, IconButton } from "../ui/Icon";
import { MoreButton } from "../ui/MoreButton";
import { Notice } from "../ui/Notice";
import { useAction } from "../ui/requests";
import type { Choice } from "./Bar";
import { Pager } from "./Pager";

export type Source = InCall | InFile | InAnswer;

/** In characters. A row's share is what it has on the first page. */
const ROW_ROOM = 400;
const MOST_ROOM = 1_000_000;

export interface ControlsProps {
  pane: Pane;
  source(): Source;
  name: string;
  total: number;
  choice: Choice;
  choose(choice: Choice): void;
  isCut?: boolean;
  isGrowing?: boolean;
  /** For a table whose rows are in the kernel. */
  setPage?(page: TableResult): void;
  /** For one whose rows are in the page. */
  setOrder?(order?: number[]): void;
}

export function Controls(props: ControlsProps) {
  const { pane, source, name, total, choice, choose } = props;
  const [isWhole, setWhole] = useState(false);
  const [variable, setVariable] = useState<string>();
  const rows = useRows(props, isWhole);
  const action = useAction();
  const about = () => ({ source: source(), sort: choice.sort });
  const text = (delimiter: "," | "\t") =>
    pane.request<string>({ type: "tabletext", delimiter, ...about() });

  function copy() {
    const copied = text("\t");
    action.run(() => copied);
    return copied;
  }

  // Without the byte order mark, Excel does not take the file for UTF-8.
  const save = async () =>
    download(`${name.replace(/\.[ct]sv$/i, "")}.csv`, `\ufeff${await text(",")}`);
  const take = async () =>
    setVariable(await pane.request<string>({ type: "tablevariable", ...about() }));

  return (
    <>
      <Pager {...{ total, choice, choose }} />
      <span class="table-actions" inert={props.isGrowing}>
        {(action.isBusy || rows.isBusy) && <Icon name="spinner" />}
        <CopyButton label="Copy table" text={copy} />
        <IconButton icon="download" label="Download CSV" onClick={() => action.run(save)} />
        <IconButton
          icon="table"
          class="debug"
          label="Take as a DataFrame"
          onClick={() => action.run(take)}
        />
      </span>
      {props.isCut && !isWhole && (
        <MoreButton detail="of the long values" onClick={() => setWhole(true)}>
          Show more
        </MoreButton>
      )}
      {variable && (
        <p class="table-variable" role="status">
          In the notebook as <code>{variable}</code>
          <CopyButton label="Copy the name" text={() => variable} />
        </p>
      )}
      <Notice text={action.error ?? rows.error} />
    </>
  );
}

/** Asks the kernel whenever the choice changes. Only the latest answer is shown. */
function useRows(
  { pane, source, total, choice, setPage, setOrder }: ControlsProps,
  isWhole: boolean,
) {
  const [state, setState] = useState<{ isBusy?: boolean; error?: string }>({});
  const isAsItCame = useRef(true);
  const { sort, start, size } = choice;
  const paging = setPage && `${start} ${size} ${isWhole}`;
  const firstPaging = useRef(paging);
  useEffect(() => {
    isAsItCame.current &&= !sort && paging === firstPaging.current;
    if (isAsItCame.current) return;
    let isWanted = true;
    async function ask() {
      const about = { source: source(), sort };
      if (setPage) {
        const room = isWhole ? MOST_ROOM : size * ROW_ROOM;
        const page = await pane.request<TableResult>({
          type: "tablerows",
          start,
          size,
          room,
          ...about,
        });
        if (isWanted) setPage(page);
      } else {
        const order = sort && (await pane.request<number[]>({ type: "tableorder", ...about }));
        if (isWanted) setOrder?.(order?.filter((row) => row < total));
      }
    }
    setState({ isBusy: true });
    ask().then(
      () => isWanted && setState({}),
      (error: Error) => isWanted && setState({ error: error.message }),
    );
    return () => {
      isWanted = false;
    };
  }, [sort, paging, total]);
  return state;
}
