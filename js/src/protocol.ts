// What the kernel and the page say to each other. agentwidget/widget/ has the Python twins.

export type Status = "running" | "interrupted" | "completed" | "failed" | "stopped";
export type DecisionKind = "approve" | "edit" | "reject" | "respond";

export interface TextPart {
  kind: "text" | "reasoning";
  agent: string | null;
  text: string;
  done: boolean;
}

export interface Field {
  name: string;
  kind: "string" | "number" | "boolean" | "list" | "dict" | "any";
  /** With unseen characters named between ⟦ and ⟧. */
  text: string;
  rest: number;
  was?: string;
  /** The exact name and value, while they can be edited. */
  source?: { name: string; text: string };
}

export type Result =
  | { text: string; rest: number; isJson: boolean }
  | { columns: string[]; rows: string[][]; rest: number; isCut: boolean };

export interface Approval {
  /** Names this request for a decision, until the decision has been sent. */
  ticket: string | null;
  allowed: DecisionKind[];
  description: string | null;
  isQuestion: boolean;
  note: string | null;
  decision: DecisionKind | null;
  verdict: string | null;
  said: string | null;
}

export interface CallPart {
  kind: "call";
  agent: string | null;
  name: string;
  state: "waiting" | "held" | "running" | "declined" | "done" | "failed" | "unfinished";
  seconds: number | null;
  summary: string;
  fields: Field[];
  result: Result | null;
  approval?: Approval;
}

export type Part = TextPart | CallPart;

export interface Rating {
  value: boolean | null;
  comment: string | null;
  correction: string | null;
}

export interface Head {
  index: number;
  prompt: string;
  status: Status;
  isLive: boolean;
  error: string | null;
  notice: string | null;
  activity: string | null;
  isSuperseded: boolean;
  canRejoin: boolean;
  partCount: number;
  citations: { title: string; url: string | null }[];
  traces: { id: string | null; url: string | null; match: "id" | "time" | "session" }[];
  firstTokenSeconds: number | null;
  seconds: number | null;
  tokens: { input: number; output: number } | null;
  rating: Rating | null;
  feedback: { state: "saving" | "saved" | "kept" | "failed"; message: string } | null;
}

export interface TurnView {
  head: Head;
  parts: Part[];
}

export interface Agent {
  name: string;
  kind: string | null;
  intro: string | null;
  suggestions: string[];
  isRecording: boolean;
  links: Record<string, string>;
  isConnecting: boolean;
  failure: string | null;
  problem: string | null;
  alwaysAllowed: string[];
  revisableFrom: number;
}

export interface Shell {
  mode: "chat" | "pick" | "compare" | "rerun";
  panes: number[];
  others?: { key: number; name: string; prompt: string; turns: number; status: string }[];
  /** `runs` changes whenever a column runs again for that prompt. */
  rounds?: { prompt: string; isOver: boolean; runs: number }[];
  problem?: string | null;
}

export type PanePatch = { pane: number } & (
  | { op: "agent"; agent: Agent }
  | ({ op: "turn" } & TurnView)
  | { op: "earlier"; turns: TurnView[] }
  | { op: "head"; turn: number; head: Head }
  | { op: "part"; turn: number; index: number; part: Part }
  | { op: "append"; turn: number; index: number; text: string; done: boolean }
);

export type StatePatch =
  | PanePatch
  | ({ op: "shell" } & Shell)
  | { op: "pane"; pane: number; agent: Agent; turns: TurnView[] };

export type Patch = StatePatch | { op: "reply"; id: string; value?: unknown; error?: string };

/** The text between two numbers of the stream. With no `after`, a page may start from it. */
export interface Message {
  after: number | null;
  to: number;
  text: string;
}

export interface Choice {
  ticket: string;
  decision: DecisionKind;
  text?: string;
  edits?: Record<string, string>;
  always?: boolean;
  asJson?: boolean;
}

export type Request =
  | { type: "send"; text: string; panes: number[]; replaces?: number }
  | { type: "new"; target?: string }
  | { type: "switch"; to: number }
  | { type: "continue" | "agents" }
  | { type: "chunk"; name: "math" }
  | { type: "differences"; round: number }
  | ({ pane: number } & PaneRequest);

export type PaneRequest =
  | { type: "connect" | "settings" }
  | { type: "stop" | "retry" | "rejoin" | "timeline" | "inspect"; turn: number }
  | { type: "decide"; choices: Choice[] }
  | { type: "undo"; ticket: string }
  | { type: "revoke"; name: string }
  | { type: "configure"; mode: string; model: string; customInputs: string }
  | ({ type: "rate"; turn: number } & Rating)
  | { type: "earlier"; before: number }
  | { type: "call"; turn: number; index: number; room: number }
  | { type: "export"; format: "markdown" | "html" }
  | { type: "span"; turn: number; run: number; span: string }
  | { type: "events"; turn: number; run: number; start: number };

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
