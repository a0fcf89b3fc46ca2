// The widget's synced traits. agentwidget/widget/base_widget.py defines them.
import type { Message } from "./protocol";

export interface Look {
  title: string;
  height: number | string;
  theme: "auto" | "light" | "dark";
  suggestions: string[] | null;
  placeholder: string;
  /** The widget is a page of its own. Only agentwidget/widget/served_chat.py has this trait. */
  _served?: boolean;
}

export interface Traits extends Look {
  _core: string;
  _snapshot: Message | null;
  _copy_name: string;
  /** It rises with each change to the static copy. Zero where no notebook is saved. */
  _copy_version: number;
}
