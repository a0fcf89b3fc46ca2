// The widget's synced traits. agentwidget/widget/base_widget.py defines them.
import type { Message } from "./protocol";

export interface Look {
  title: string;
  height: number | string;
  theme: "auto" | "light" | "dark";
  suggestions: string[] | null;
  placeholder: string;
}

export interface Traits extends Look {
  _core: string;
  _snapshot: Message | null;
  _copy_name: string;
}
