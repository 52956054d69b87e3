// The questions that Python answers about a run (agentvcr_nb/api), and the shapes of the answers.

export interface EditLine {
  at: number;
  target: string;
  path: string;
  before: string;
  after: string;
}

export interface Held {
  step: number;
  kind: string;
  call: string;
  /** A keyword, such as `unsafe` or `cap`. */
  reason: string;
  why: string;
  message: string;
}

export interface Head {
  id: string;
  name: string | null;
  status: string;
  version: number;
  /** The steps, and the held call if no step stands for it. */
  count: number;
  recorded: number;
  focus: number;
  parent: string | null;
  forkedAt: number | null;
  epoch: number | null;
  span: number;
  duration: number | null;
  tokens: number;
  cost: number | null;
  unpriced: number;
  errors: number;
  kinds: string[];
  origins: string[];
  agents: string[];
  result: string | null;
  error: string | null;
  divergence: string | null;
  warnings: string[];
  edits: EditLine[];
  held: Held | null;
}

export interface Row {
  index: number;
  kind: string;
  name: string;
  /** The origin, or `running` or `held`. */
  look: string;
  asked: string;
  answered: string;
  error: string | null;
  start: number;
  duration: number | null;
  depth: number;
  agent: string | null;
  effect: boolean;
  /** What blame or provenance says of it. */
  tag: string | null;
}

export interface Node {
  key: string;
  path: string;
  type: string;
  text: string;
  /** Of a string. */
  length?: number;
  more?: boolean;
  image?: boolean;
  /** How many children it has, of which `children` may hold the first. */
  size?: number;
  children?: Node[];
  idle?: boolean;
}

export interface Message {
  role: string;
  content: string;
  calls: [name: string, args: string][];
  /** An empty string stands for an image that has not been sent. */
  images: string[];
  more: boolean;
}

export interface Talk {
  total: number;
  /** The positions of the messages that are new since step `base`, whose first `shared` it repeats. */
  fresh: number[];
  shared: number;
  base: number | null;
  first: Message;
  last: Message[];
  reply: Message;
}

export interface Detail extends Row {
  traceback: string | null;
  time: number | null;
  firstToken: number | null;
  model: string | null;
  usage: Record<`${"input" | "output" | "cached" | "reasoning"}_tokens`, number | null>;
  cost: number | null;
  lane: string;
  parent: number | null;
  conversation: Talk | null;
  input: Node | null;
  output: Node | null;
  hasData: boolean;
}

export type Words = [op: "same" | "removed" | "added", text: string][];

export interface Change {
  target?: string;
  path: string;
  change: string;
  before: string;
  after: string;
  words: Words | null;
}

export type Filter = { only: string; text?: string; upto?: number } | null;
export type Axis = "steps" | "time";
export type Span = [low: number, high: number];
export type Mark = [
  index: number,
  lane: number,
  from: number,
  to: number,
  kind: string,
  look: string,
  failed: number,
  name: string,
];

export interface Marks {
  lanes: string[];
  axis?: Axis;
  /** Of a flame view. */
  unit?: "seconds" | "steps" | "tokens" | "usd";
  window: Span;
  merged: boolean;
  marks: Mark[];
}

export interface Draft {
  target: string;
  path: string;
  text: string;
}

export interface Relative {
  id: string;
  name: string | null;
  status: string;
  parent: string | null;
  forkedAt: number | null;
  count: number;
  edits: EditLine[];
}

export interface Comparison {
  left: string;
  first: number | null;
  start: number;
  total: number;
  saved: { calls: number; tokens: number; cost: number | null } | null;
  pairs: { a: Row | null; b: Row | null; change: string; changes: Change[] }[];
}

export interface Usage {
  calls: [index: number, context: number, spent: number][];
  names: {
    name: string;
    kind: string;
    calls: number;
    time: number;
    tokens: number;
    cost: number | null;
    top: number;
  }[];
}

export interface Graph {
  nodes: {
    run: string;
    step: number;
    row: number;
    label: string;
    kind: string;
    served: boolean;
    error: boolean;
    held: boolean;
  }[];
  edges: { source: number; target: number; kind: "call" | "data" | "fork"; label: string }[];
  bands: { run: string; title: string; row: number; current: boolean }[];
  rows: string[];
  start: number;
  stop: number;
}

export type Action = "fork" | "resume" | "retry" | "approve" | "give" | "continue" | "step" | "abort";

export interface Questions {
  rows(filter: Filter, page: number): { page: number; total: number; rows: Row[] };
  marks(filter: Filter, axis: Axis, window: Span | null): Marks;
  prepare(): number;
  seek(filter: Filter, index: number, by: number): number | null;
  position(filter: Filter, index: number): number;
  at_time(seconds: number): number;
  step(index: number): Detail;
  earlier(index: number, start: number, stop: number): Message[];
  message(index: number, at: number): Message;
  state(index: number, other: number): { root: Node; between: Span; changed: number; changes: Change[] };
  stack(index: number): { function: string; file: string; line: number; source: string }[];
  value(index: number, root: string): Node;
  nodes(index: number, root: string, trail: number[], start: number): Node[];
  text(index: number, root: string, trail: number[]): string;
  flame(by: string, window: Span | null): Marks;
  graph(part: number): Graph;
  usage(): Usage;
  relatives(): Relative[];
  effects(): { total: number; calls: { run: string; step: number; call: string; outcome: string }[] };
  compare(other: string, start: number | null): Comparison;
  document(index: number, target: string, path: string): { text: string; folded: string[] };
  check(
    index: number,
    drafts: Draft[],
    force: boolean,
  ): { changes: Change[]; problems: { target: string; path: string; text: string }[]; code: string };
  act(action: Action, index: number, drafts: Draft[], force: boolean): null;
  show(index: number | null): null;
  editor(): string;
  runs(
    text: string,
    start: number,
  ): { total: number; rows: (Relative & { started: number | null; duration: number | null })[] };
}

/** What Python sends unasked: enough to draw the run while the kernel is too busy to answer. */
export interface Scene {
  serial: number;
  label: string;
  head: Head | null;
  /** The widget's own run, while a relative of it is shown. */
  home: Head | null;
  answers: [question: string, args: unknown[], answer: unknown][];
  busy: boolean;
  problem: string | null;
  code: string | null;
  printed: string | null;
}
