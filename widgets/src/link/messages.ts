// Generated from agentvcr_nb/views/messages.py by `python widgets/generate_types.py`. Do not edit.

export const STEPS_PER_PAGE = 40;
export const CHILDREN_PER_PAGE = 50;
export const PAIRS_PER_PAGE = 20;
export const RUNS_PER_PAGE = 12;
export const CHANGES_PER_PAGE = 20;
export const ENTRIES_PER_PAGE = 100;
export const GRAPH_STRIDE = 30;
export const MOST_MARKS = 600;
export const MOST_MERGED = 400;
export const STEPS_PER_TRANSCRIPT = 40;

/** Each question by its name, with its answer. */
export interface Questions {
  about: { question: AskAbout; answer: About };
  rows: { question: AskRows; answer: StepPage };
  prepare: { question: PrepareSearch; answer: number };
  seek: { question: AskSeek; answer: number | null };
  position: { question: AskPosition; answer: number };
  at_time: { question: AskAtTime; answer: number };
  step: { question: AskStep; answer: StepDetail };
  earlier: { question: AskEarlier; answer: ShownMessage[] };
  message: { question: AskMessage; answer: ShownMessage };
  transcript: { question: AskTranscript; answer: Said[] };
  hits: { question: AskHits; answer: Hits };
  whole: { question: AskWhole; answer: string };
  state: { question: AskState; answer: ShownState };
  stack: { question: AskStack; answer: ShownFrame[] };
  value: { question: AskValue; answer: ValueNode };
  nodes: { question: AskNodes; answer: ValueNode[] };
  text: { question: AskText; answer: string };
  file_changes: { question: AskFileChanges; answer: StepFiles };
  file_diff: { question: AskFileDiff; answer: FileDiff };
  folder: { question: AskFolder; answer: FolderPage };
  paths: { question: AskPaths; answer: FolderPage };
  file: { question: AskFile; answer: ShownFile };
  marks: { question: AskMarks; answer: Marks };
  flame: { question: AskFlame; answer: Marks };
  graph: { question: AskGraph; answer: Graph };
  usage: { question: AskUsage; answer: UsageReport };
  relatives: { question: AskRelatives; answer: Relative[] };
  effects: { question: AskEffects; answer: Effects };
  document: { question: AskDocument; answer: EditableText };
  editable_message: { question: AskEditableMessage; answer: EditableMessage };
  call_settings: { question: AskCallSettings; answer: CallSettings };
  trials: { question: AskTrials; answer: Trial[] };
  compare: { question: AskCompare; answer: RunComparison };
  check: { question: CheckDrafts; answer: DraftReview };
  recipe: { question: AskRecipe; answer: string };
  estimate: { question: AskEstimate; answer: Estimate };
  part: { question: AskPart; answer: string };
  runs: { question: AskRuns; answer: RunPage };
  retest: { question: AskRetest; answer: RetestGrid };
  act: { question: StartRun; answer: string | null };
  trial: { question: StartTrial; answer: string | null };
  stop: { question: StopWork; answer: null };
  add_note: { question: AddNote; answer: null };
  rename: { question: Rename; answer: null };
  show: { question: Show; answer: null };
  editor: { question: AskEditorCode; answer: string };
}

/** What the list and the inspector need to know of the whole run. */
export interface About {
  models: string[];
  roles: string[];
  /** The agents, or in a run with no two of them, the roles. */
  speakers: string[];
  /** Whether any step ran inside another. */
  nested: boolean;
  /** Whether the tree of steps is in another order than that of time. */
  reordered: boolean;
  /** The oldest comes first. */
  remarks: Remark[];
  /** How many more there are. */
  olderRemarks: number;
  /** Only our own recordings are checked. */
  check: ShownCheck | null;
}

export type ActionName = "abort" | "approve" | "continue" | "fork" | "give" | "resume" | "retry" | "reuse" | "sandbox" | "step";

/** Adds a note to a step, or to the run as a whole. */
export interface AddNote {
  type: "add_note";
  text: string;
  index: number | null;
}

/** The reply to a request that was answered. */
export interface AnswerReply {
  ticket: string;
  answer: unknown;
}

/** The run's notes, scores and problems, and what its steps can be filtered by. */
export interface AskAbout {
  type: "about";
}

/**
 * The first step that started within a second of a time, or else the last that had started by then.
 *
 * A time outside the run is refused.
 */
export interface AskAtTime {
  type: "at_time";
  /** The time since the run's `epoch`. */
  seconds: number;
}

/** The model and the parameters of a model call. */
export interface AskCallSettings {
  type: "call_settings";
  index: number;
}

/** One page of this run and another, side by side. */
export interface AskCompare {
  type: "compare";
  /** The other run's id. */
  other: string;
  /** None begins the page at the first difference. */
  start: number | null;
}

/** A step's state, input or output as JSON to edit, or the options of a fork. */
export interface AskDocument {
  type: "document";
  index: number;
  target: Target;
  /** The part of the target to edit. Empty for all of it. */
  path: string;
}

/** The messages of a model call from `start` up to `stop`. */
export interface AskEarlier {
  type: "earlier";
  index: number;
  start: number;
  stop: number;
}

/** A whole message of a model call, and how far an edit of it can reach. */
export interface AskEditableMessage {
  type: "editable_message";
  index: number;
  at: number;
}

/** The script of the code editor, which is too large to be sent with every widget. */
export interface AskEditorCode {
  type: "editor";
}

/** The unsafe calls that really ran in this tree of forks. */
export interface AskEffects {
  type: "effects";
}

/** What a trial would cost, or why it would be refused. Nothing runs. */
export interface AskEstimate {
  type: "estimate";
  choice: TrialChoice;
  index: number;
  drafts: EditDraft[];
  force?: boolean;
  sandbox?: boolean;
  prompt?: PromptDraft | null;
}

/** What was at a path just before a step. */
export interface AskFile {
  type: "file";
  index: number;
  path: string;
}

/** One page of the changes of files at a step, each with the start of its diff. */
export interface AskFileChanges {
  type: "file_changes";
  index: number;
  start: number;
}

/** More of the diff of one of those changes. */
export interface AskFileDiff {
  type: "file_diff";
  index: number;
  /** Its position among the step's changes. */
  at: number;
}

/** A bar for each step, under the step that it ran inside. */
export interface AskFlame {
  type: "flame";
  by: Measure;
  /** None for the whole run. */
  window: Span | null;
}

/** One page of a folder as it was just before a step. The number of steps stands for the end. */
export interface AskFolder {
  type: "folder";
  index: number;
  /** Empty for the top of the tree. */
  path: string;
  start: number;
}

/** One part of the call graph. Each part starts `GRAPH_STRIDE` steps after the one before. */
export interface AskGraph {
  type: "graph";
  part: number;
}

/** Where in a step a search has found its text. */
export interface AskHits {
  type: "hits";
  index: number;
  text: string;
}

/** The steps that pass a filter, as bars in lanes. */
export interface AskMarks {
  type: "marks";
  filter: Filter | null;
  axis: Axis;
  /** None for the whole run. */
  window: Span | null;
}

/** One message of a model call in full. */
export interface AskMessage {
  type: "message";
  index: number;
  /** The message's position. The one after the last is the reply. */
  at: number;
}

/** One page of the children of a part of a step's value, from the child at `start`. */
export interface AskNodes {
  type: "nodes";
  index: number;
  root: string;
  trail: number[];
  start: number;
}

/** The script of a part of the front end that is too large to be sent with every widget. */
export interface AskPart {
  type: "part";
  name: string;
}

/** One page of the files whose paths hold a text, in any letter case. */
export interface AskPaths {
  type: "paths";
  index: number;
  text: string;
  start: number;
}

/** How many of the steps that pass a filter come before a step, or before the fold that hides it. */
export interface AskPosition {
  type: "position";
  filter: Filter | null;
  index: number;
}

/** Python that does what the buttons did to make this run. A scene has it only if it is short. */
export interface AskRecipe {
  type: "recipe";
}

/** The runs in this tree of forks, the oldest first. */
export interface AskRelatives {
  type: "relatives";
}

/** One page of a retest, as a grid of runs by variants. */
export interface AskRetest {
  type: "retest";
  /** Keeps the runs that had this outcome under some variant. Empty keeps all. */
  outcome: string;
  start: number;
}

/** One page of the steps that pass a filter. With none that narrows, they are in the order of the tree. */
export interface AskRows {
  type: "rows";
  filter: Filter | null;
  page: number;
}

/** One page of a table of runs. */
export interface AskRuns {
  type: "runs";
  /** Words that the run's texts must all hold. */
  text: string;
  start: number;
  /** The position of a column, and whether to descend. None is the table's own order. */
  sort?: [number, boolean] | null;
  /** Positions of columns, each with a condition such as `>5`, `=ok` or `!timeout`. */
  filters?: [number, string][];
  /** The name of the time zone in which times are written and read. */
  zone?: string;
}

/** The match that lies `by` matches away from a step. None if there is no match in that direction. */
export interface AskSeek {
  type: "seek";
  filter: Filter | null;
  /** -1 is the place before the first step. */
  index: number;
  by: number;
}

/** The user's frames just before a step, the innermost first. */
export interface AskStack {
  type: "stack";
  index: number;
}

/** The variables just before step `index`, and their changes between it and step `other`. */
export interface AskState {
  type: "state";
  index: number;
  other: number;
  /** How many of the changes to give. */
  most?: number;
}

/** A step with the beginnings of its payloads. */
export interface AskStep {
  type: "step";
  index: number;
}

/** The whole of a string, or the URL of an image, that is a part of a step's value. */
export interface AskText {
  type: "text";
  index: number;
  root: string;
  trail: number[];
}

/** What was said in one page of the run's steps, taken in order of time. */
export interface AskTranscript {
  type: "transcript";
  page: number;
}

/** The trials that this process has started from a step, the newest first. */
export interface AskTrials {
  type: "trials";
  index: number;
}

/** Where the run's time, tokens and money went. */
export interface AskUsage {
  type: "usage";
}

/** One of a step's values as a tree, with its first levels. */
export interface AskValue {
  type: "value";
  index: number;
  root: string;
}

/** One of a step's values as one text: a string as it is, and anything else as JSON. */
export interface AskWhole {
  type: "whole";
  index: number;
  root: string;
}

export type Axis = "steps" | "time";

/** The rows of the graph that belong to one run. */
export interface Band {
  run: string;
  title: string;
  /** Its title has this row, and its steps those that follow. */
  row: number;
  rows: number;
  current: boolean;
}

/** How a model was asked. */
export interface CallSettings {
  model: string;
  /** Each parameter's name and value. One that the call did not set has no value. */
  params: [string, string][];
  role: string | null;
  /** Where the request went. Empty if that is not known. */
  url: string;
}

/** A change as a step shows it. */
export interface ChangedFile {
  /** Only the last step shows what came after it. */
  when: "after" | "before" | "during";
  by: FileAuthor;
  diff: FileDiff;
}

/** What a fork with these drafts would change, or why it would be refused. Nothing runs. */
export interface CheckDrafts {
  type: "check";
  index: number;
  drafts: EditDraft[];
  /** Permits an edit to add a key or change a type. */
  force: boolean;
  /** Puts the run's tools in the sandbox. */
  sandbox?: boolean;
  prompt?: PromptDraft | null;
}

export type CheckKind = "avoids" | "calls" | "function" | "has" | "lacks" | "ok";

/** A line of a diff. A `gap` stands for unchanged lines that are left out. */
export type DiffLine = [
  op: "added" | "gap" | "removed" | "same",
  /** Its number in the old text, counted from 1. */
  old: number | null,
  new: number | null,
  /** With its line ending, if it has one. */
  text: string,
];

/** Why a draft is refused. */
export interface DraftProblem {
  /** With `path`, it names the draft. None if the drafts are refused as a whole. */
  target: Target | null;
  path: string;
  text: string;
}

/** What a fork with some drafts would change, or why it would be refused. */
export interface DraftReview {
  changes: ShownChange[];
  problems: DraftProblem[];
  /** Python that makes the same fork. Empty if there are problems. */
  code: string;
  /** The held call as it would be made with the drafts. */
  call?: string | null;
}

/** A line between two steps. */
export interface Edge {
  source: number;
  /** Both ends are positions in `Graph.nodes`. */
  target: number;
  /** The target ran inside the source, got a value from it, or starts a branch that goes on from it. */
  kind: "call" | "data" | "fork";
  label: string;
}

/** What has been typed in the editor for one value or one file. */
export interface EditDraft {
  target: Target;
  /** The part of the target that was edited. Empty for all of it. For `files`, the file's path. */
  path: string;
  /** The JSON as it was typed, which need not be valid. For `files`, the file's new text. */
  text: string;
  /** For `files`, deletes the file. */
  remove?: boolean;
}

/** A whole message, to edit. */
export interface EditableMessage {
  /** Its text, and then the arguments of each of its tool calls as JSON. */
  parts: string[];
  /** The names of those calls. */
  calls: string[];
  isReply: boolean;
  /** What an edit from here on would change. */
  reach?: string;
  /** Why it can be edited only for this call. */
  refusal?: string;
}

/** A value as JSON to edit. */
export interface EditableText {
  text: string;
  /** The paths of the parts that are too large to be in the text. Each can be asked for alone. */
  folded: string[];
}

/** The unsafe calls that really ran in a tree of forks. */
export interface Effects {
  total: number;
  /** Those with the held call's name come first, since it may repeat them. Otherwise the newest do. */
  calls: ShownEffect[];
}

/** The reply to a request that was malformed or that failed. */
export interface ErrorReply {
  /** Empty if the request had none. */
  ticket: string;
  error: string;
}

/** What a trial would cost, if its model calls were like the recorded ones. */
export interface Estimate {
  calls: number;
  cost: number | null;
  maxCalls: number;
  /** With `max_calls`, the caps at which it stops. */
  maxCost: number | null;
  /** Python that does the same. */
  code: string;
  /** The tools at which a fork would be held, if it called them with other arguments. */
  unsafe: string[];
}

export type FileAuthor = "edit" | "outside" | "program" | "step";

/** How one path has changed. */
export interface FileDiff {
  path: string;
  change: "added" | "changed" | "removed" | "renamed";
  /** Sentences on what the lines cannot show, such as a new mode. */
  notes: string[];
  lines: DiffLine[];
  /** Whether the diff goes on after these lines. */
  more?: boolean;
}

export type FileKind = "absent" | "file" | "folder" | "left alone" | "link";

/** Picks some of a run's steps, in order of time. One that only folds leaves them a tree. */
export interface Filter {
  /** A step must pass all of them, but of several for one field, such as two agents, only one. */
  picks?: string[];
  /** One more of the `picks`. */
  only?: string;
  /** A text that the step must hold, in any letter case. */
  text?: string;
  /** The text is only sought before this step, so that a search of a long run can show its progress. */
  upto?: number | null;
  /** Whether a step hides those inside it. */
  foldAll?: boolean;
  /** The steps for which the opposite holds. */
  toggled?: number[];
}

/** A path in the tree. */
export interface FolderEntry {
  path: string;
  /** What is left of the path after the folder that lists it. */
  name: string;
  kind: FileKind;
  /** In bytes, or for a folder the number of its entries. */
  size: number;
  /** Whether it is git's own folder. */
  isGit: boolean;
}

/** One page of a folder, or of the paths that match a search. */
export interface FolderPage {
  total: number;
  entries: FolderEntry[];
}

/** The call graph of a stretch of steps, in a run and in its relatives. */
export interface Graph {
  nodes: GraphNode[];
  edges: Edge[];
  bands: Band[];
  /** Each row's label, from the top. Empty for a title's. */
  rows: string[];
  start: number;
  /** The steps from `start` up to `stop` are shown. */
  stop: number;
  /** How many runs of the tree are left out. */
  hidden_runs: number;
}

/** A step in the call graph. */
export interface GraphNode {
  run: string;
  /** The step's index, which is also its place from left to right. */
  step: number;
  row: number;
  label: string;
  kind: string;
  served: boolean;
  error: boolean;
  edited: boolean;
  /** The call at which the run is blocked or paused. It has not run, and may be no step of the run. */
  held: boolean;
  /** For an agent, the last of the shown steps that ran inside it. It has no edges to them. */
  until: number | null;
}

/** The first places in a step at which a searched text is. */
export interface Hits {
  /** Their positions. The one after the last is the reply. */
  messages: number[];
  input: number[][];
  output: number[][];
}

/** The totals of all that ran inside a step. */
export interface Inside {
  steps: number;
  tokens: number;
  cost: number | null;
  errors: number;
}

/** A row of the table. */
export interface ListedRun {
  id: string;
  name: string | null;
  /** One for each column after the first. */
  cells: string[];
}

/** A bar that stands for a step, or for several that are too small to draw apart. */
export type Mark = [
  /** Of several steps, the one that is the longest. */
  index: number,
  lane: number,
  start: number,
  end: number,
  kind: string,
  look: "edited" | "held" | "imported" | "live" | "replayed" | "reused" | "running",
  errors: number,
  name: string,
  /** How many steps it stands for. */
  count?: number,
  /** How much of its width they fill. */
  share?: number,
];

/** The bars of the timeline or of the flame view. */
export interface Marks {
  /** The name of each lane. Those of the flame view are empty. */
  lanes: string[];
  /** The stretch of the axis that the marks cover. */
  window: Span;
  /** Whether a mark may stand for several steps. A lane then has one row for each kind. */
  merged: boolean;
  marks: Mark[];
  /** For the timeline, whether the marks are placed by index or in seconds. */
  axis?: Axis | null;
  /** For the flame view, what the widths measure. */
  unit?: "seconds" | "steps" | "tokens" | "usd" | null;
}

export type Measure = "cost" | "time" | "tokens";

/** A message as it was rewritten. */
export interface MessageDraft {
  /** Its position in the conversation. The reply is the one after the last. */
  at: number;
  /** Its text, and then the arguments of each of its tool calls as JSON. */
  parts: string[];
  /** Whether the later calls get it too. */
  onward?: boolean;
}

export type Mode = "editor" | "runs" | "timeline";

/** What all calls of one model, tool or agent have used. */
export interface NameTotal {
  kind: string;
  name: string;
  calls: number;
  /** The time that they took, without that of the steps inside them. */
  time: number;
  tokens: number;
  cost: number | null;
  /** The index of the step that took the most of that time. */
  slowest: number;
  /** How many of the `tokens` were written by a model. */
  outputTokens?: number;
  /** The number of calls whose cost is missing, or is only a lower bound. */
  unpriced?: number;
  /** For an agent, its models and tools. */
  parts?: NameTotal[] | null;
}

/** What an exported page has in place of a kernel. */
export interface PageData {
  scene: Scene;
  rows: StepRow[];
  /** What a search reads of each step. */
  texts: string[];
  lanes: string[];
  /** Each step's position in `lanes`. */
  laneOf: number[];
  answers: ReadyAnswer[];
}

/** How the forks of one variant of a sweep, or from one step of a blame, came out. */
export interface PassRate {
  label: string;
  passed: number;
  failed: number;
  blocked: number;
  low: number | null;
  /** The interval of the rate. */
  high: number | null;
  /** The id of one of those forks. */
  example: string | null;
}

/** Reads payloads for a moment, and says how many steps can now be searched without delay. */
export interface PrepareSearch {
  type: "prepare";
}

/** The edits of a model call that are not typed as JSON. */
export interface PromptDraft {
  messages: MessageDraft[];
  /** Empty for the recorded one. */
  model?: string;
  /** The name of each parameter that was changed, and its value as it was typed. */
  params?: [string, string][];
}

/** An answer that is sent before its question is asked. */
export type ReadyAnswer = [
  question: AskAbout | AskRows | PrepareSearch | AskSeek | AskPosition | AskAtTime | AskStep | AskEarlier | AskMessage | AskTranscript | AskHits | AskWhole | AskState | AskStack | AskValue | AskNodes | AskText | AskFileChanges | AskFileDiff | AskFolder | AskPaths | AskFile | AskMarks | AskFlame | AskGraph | AskUsage | AskRelatives | AskEffects | AskDocument | AskEditableMessage | AskCallSettings | AskTrials,
  answer: unknown,
];

/** A branch in a tree of forks. It is the last of the runs that went on from one another. */
export interface Relative {
  id: string;
  name: string | null;
  status: string;
  parent: string | null;
  forkedAt: number | null;
  /** The number of steps. */
  count: number;
  /** Its latest edits. */
  edits: ShownEdit[];
  approvals?: number;
  result?: string | null;
}

/** A note or a score. */
export interface Remark {
  /** None if it is about the whole run. */
  step: number | null;
  /** A score's name. A note has none. */
  name: string | null;
  /** The note, or the score's value. */
  text: string;
  who: string;
  when: number;
}

/** Gives the run a name. An empty one takes it away. */
export interface Rename {
  type: "rename";
  name: string;
}

/** What a view sends over the widget's comm. */
export interface Request {
  /** The reply repeats it. Every view of a widget hears every reply, and finds its own by this. */
  ticket: string;
  /** The id of the run that the question is about. Empty if it is about none. */
  run: string;
  question: AskAbout | AskRows | PrepareSearch | AskSeek | AskPosition | AskAtTime | AskStep | AskEarlier | AskMessage | AskTranscript | AskHits | AskWhole | AskState | AskStack | AskValue | AskNodes | AskText | AskFileChanges | AskFileDiff | AskFolder | AskPaths | AskFile | AskMarks | AskFlame | AskGraph | AskUsage | AskRelatives | AskEffects | AskDocument | AskEditableMessage | AskCallSettings | AskTrials | AskCompare | CheckDrafts | AskRecipe | AskEstimate | AskPart | AskRuns | AskRetest | StartRun | StartTrial | StopWork | AddNote | Rename | Show | AskEditorCode;
}

/** A row of the retest: what came of one run under one variant. */
export interface RetestCell {
  outcome: string;
  /** The id of a fork that came out so. */
  fork: string | null;
  /** Such as "2/3", if there was more than one fork. */
  passed: string;
  /** What it cost and saved. */
  facts: string;
  detail: string;
}

/** One page of a retest's runs, those whose outcome changed first. */
export interface RetestGrid {
  /** How many runs match. */
  total: number;
  facts: string;
  notes: string[];
  /** How many runs had each under some variant. */
  outcomes: [string, number][];
  variants: RetestVariant[];
  rows: RetestRow[];
}

/** A run that was retested. */
export interface RetestRow {
  id: string;
  name: string | null;
  /** What tells it from the other runs of that name. */
  about: string;
  /** One for each variant. */
  cells: (RetestCell | null)[];
}

/** A column of the grid. */
export interface RetestVariant {
  name: string;
  /** How often it had each, over all runs. */
  outcomes: [string, number][];
  pValue: number | null;
}

/** One page of two runs side by side. */
export interface RunComparison {
  /** The id of the older run, whose steps are the `a` of each pair. */
  left: string;
  /** The first step that differs. */
  first: number | null;
  /** The position of this page among the `total` pairs. */
  start: number;
  total: number;
  saved: Savings;
  pairs: StepPair[];
  totals: [RunTotals, RunTotals];
}

/** A run's totals, and how it ended. */
export interface RunHeader {
  id: string;
  name: string | null;
  status: "blocked" | "diverged" | "error" | "interrupted" | "ok" | "paused" | "running";
  /** Rises whenever the run changes. An answer that was given under another version may be out of date. */
  version: number;
  /** The number of steps, with the held call if no step stands for it. */
  count: number;
  /** The number of steps without that call. */
  recorded: number;
  /** The step that a user wants to see first. */
  focus: number;
  parent: string | null;
  forkedAt: number | null;
  /** The moment at which the first step started. None if the run has no times. */
  epoch: number | null;
  /** The time from then until all steps had ended. */
  span: number;
  duration: number | null;
  tokens: number;
  /** The total of the steps that have a price. None if no step has one. */
  cost: number | null;
  /** The number of steps that used tokens and have no price. */
  unpriced: number;
  errors: number;
  /** The kinds of step that occur in the run. `origins` and `agents` are alike. */
  kinds: string[];
  origins: ("edited" | "imported" | "live" | "replayed" | "reused")[];
  agents: string[];
  result: string | null;
  error: string | null;
  divergence: string | null;
  warnings: string[];
  edits: ShownEdit[];
  held: ShownHold | null;
  /** Whether it was recorded with `--files`. */
  hasFiles: boolean;
  /** For a run with files, the first of the tools that a fork can be told to sandbox. */
  tools: string[];
  /** Whether it has all of those in the sandbox already, which its branches inherit. */
  sandboxed: boolean;
  origin?: ShownOrigin | null;
  /** Its name, or that of the stopped run that it goes on from. */
  title?: string | null;
  remarks?: RunRemark[];
  /** Whether `AskRecipe` has Python for it. */
  hasRecipe?: boolean;
}

/** One page of the runs that match. */
export interface RunPage {
  total: number;
  unfiltered: number;
  start: number;
  columns: RunsColumn[];
  /** The position of the column that gives the order, and whether that descends. */
  sort: [number, boolean] | null;
  rows: ListedRun[];
  /** Why a filter was left out. */
  problem: string | null;
}

/** A note on the run as a whole, or one of its scores. */
export interface RunRemark {
  /** The score's name. None for a note. */
  score: string | null;
  text: string;
  who: string;
  when: number;
}

/** What one of two compared runs came to. */
export interface RunTotals {
  name: string | null;
  status: "blocked" | "diverged" | "error" | "interrupted" | "ok" | "paused" | "running";
  steps: number;
  /** Model calls. */
  calls: number;
  tokens: number;
  cost: number | null;
  /** Whether the cost lacks some calls. */
  unpriced: boolean;
  duration: number | null;
  errors: number;
  result: string | null;
}

/** A column of the table. The run's id and name are the first, as one. */
export interface RunsColumn {
  title: string;
  isNumber: boolean;
  /** The sum or the mean over the runs that match. Empty where neither means anything. */
  total: string;
  /** Filters to offer, if the column has few different values. */
  choices: string[];
}

/** A message in the conversation of a whole run. */
export interface Said {
  /** The step at which it was first sent, or that gave it. */
  index: number;
  /** The agent or role of that step. */
  speaker: string;
  message: ShownMessage;
  /** Its position in that model call. */
  at?: number | null;
  /** Where it is in no model call, the value of the step that it shows. */
  root?: string | null;
  reply?: boolean;
  /** Whether it only hands on what another model has just written or seen. */
  echo?: boolean;
}

/** The model calls that a run was served from the tape, and so did not pay for. */
export interface Savings {
  calls: number;
  tokens: number;
  cost: number | null;
}

/** What the kernel pushes unasked. It is enough to draw the run while the kernel is too busy to answer. */
export interface Scene {
  /** Rises with each scene. */
  serial: number;
  /** The variable that holds the widget's own run. */
  label: string;
  /** The run in view. A list of runs has none until one is opened. */
  head: RunHeader | null;
  /** The widget's own run, while another is in view. */
  home?: RunHeader | null;
  answers?: ReadyAnswer[];
  /** Whether a button's work is running. */
  busy?: boolean;
  /** Why that work failed, or why the view no longer follows the run. */
  problem?: string | null;
  /** Python that does what the buttons did to make the run in view. */
  code?: string;
  /** What the agent printed meanwhile. */
  printed?: string | null;
}

/** Makes the run the one in view. A new scene follows. */
export interface Show {
  type: "show";
  /** The step to select. None picks the one that matters most. */
  index: number | null;
}

/** One difference between two values. */
export interface ShownChange {
  path: string;
  /** `added`, `removed` or `changed`. A file as a whole is `created`, `deleted` or `unchanged`. */
  change: string;
  before: string;
  after: string;
  /** For two long texts, their difference word by word. */
  words: (["added" | "removed" | "same", string])[] | null;
  /** For a change that a draft would make, what the draft edits. */
  target?: Target | null;
}

/** What `check()` has found. */
export interface ShownCheck {
  /** The number of problems, of which `problems` has the first. */
  total: number;
  problems: ShownProblem[];
  hints: ShownProblem[];
}

/** The two ends of a model call's conversation, and its reply. */
export interface ShownConversation {
  /** The number of messages, without the reply. */
  total: number;
  /** The step of the same agent's previous model call. */
  base: number | null;
  /** How many of the first messages that call had too. */
  shared: number;
  /** The positions of the messages that are new since that call. */
  fresh: number[];
  first: ShownMessage;
  last: ShownMessage[];
  reply: ShownMessage;
}

/** An edit that was made to a run. */
export interface ShownEdit {
  at: number;
  /** The argument of `fork` that made it. */
  kind: string;
  /** For a file whose text was edited, it ends with the number of the first line that differs. */
  path: string;
  before: string;
  after: string;
  /** As in `ShownChange`. Only an edit of a file has another. */
  change?: string;
  /** Whether the file differs in further places. */
  more?: boolean;
}

/** An unsafe call that really ran. */
export interface ShownEffect {
  run: string;
  step: number;
  call: string;
  outcome: string;
}

/** What is at one path just before a step. */
export interface ShownFile {
  path: string;
  kind: FileKind;
  size: number;
  /** A file's text or the start of it, or a link's target. */
  text?: string | null;
  /** Whether all its lines end with CR LF. `text` and a draft then have LF in place of that. */
  crlf?: boolean;
  /** Why its text cannot be edited, as a sentence. */
  locked?: string | null;
}

/** One of the user's frames on the stack. */
export interface ShownFrame {
  function: string;
  file: string;
  line: number;
  source: string;
}

/** The call at which a run is blocked or paused. */
export interface ShownHold {
  step: number;
  kind: string;
  /** The name, with the arguments unless it is a model call. */
  call: string;
  /** A keyword, such as `unsafe` or `cap`. */
  reason: string;
  /** The reason as a sentence. */
  why: string;
  /** The ways to go on from Python, one to a line. */
  ways: string;
  /** Whether `sandbox=` is one of them. */
  offersSandbox: boolean;
  /** The newest run that has gone on from here. */
  sequel?: string | null;
  /** Whether the pause has gone on, or the call has been approved. Neither happens twice. */
  isSettled?: boolean;
}

/** A message that a model saw or wrote. */
export interface ShownMessage {
  role: string;
  content: string;
  /** The name and the arguments of each tool call. */
  calls: [string, string][];
  /** URLs. An empty string stands for an image that has not been sent. */
  images: string[];
  /** Whether some of the content or of the calls was cut. */
  more: boolean;
  /** The tool whose result it is. */
  tool?: string | null;
}

/** Where a branch began. The runs that stopped on its way, for an approval say, count as part of it. */
export interface ShownOrigin {
  id: string;
  name: string | null;
  step: number | null;
  approvals: number;
}

/** One thing that could make a replay wrong, with the line that mends it. */
export interface ShownProblem {
  kind: string;
  steps: number[];
  message: string;
  fix: string;
}

/** The variables just before a step, and how they differ from those before another. */
export interface ShownState {
  root: ValueNode;
  /** The two steps, the earlier one first. */
  between: [number, number];
  /** The number of changes, of which `changes` has the first. */
  changed: number;
  changes: ShownChange[];
}

export type Span = [number, number];

/**
 * Forks the run, or lets it go on. The answer comes as soon as the action is accepted.
 *
 * `fork` and `resume` start at step `index`. `retry` goes on from where the run stopped. A blocked run
 * takes `approve`, `reuse`, `sandbox` and `give`, and a paused one `continue`, `step` and `abort`, if it
 * is held at `index`.
 *
 * An answer that is a text says why the edits seem useless. Nothing has started then.
 */
export interface StartRun {
  type: "act";
  action: ActionName;
  index: number;
  drafts: EditDraft[];
  /** Permits an edit to add a key or change a type. */
  force: boolean;
  /** Puts the run's tools in the sandbox. */
  sandbox?: boolean;
  prompt?: PromptDraft | null;
  /** Starts in spite of such a doubt. */
  anyway?: boolean;
  /** How many unsafe calls the user was shown as having run. An approval is refused if there are more. */
  effectsSeen?: number | null;
  /** The number of a trial and the position of one of its replies, which is to be the step's output. */
  reply?: [number, number] | null;
}

/** Starts a trial with the step's edits. It is answered as `StartRun` is. */
export interface StartTrial {
  type: "trial";
  choice: TrialChoice;
  index: number;
  drafts: EditDraft[];
  force?: boolean;
  sandbox?: boolean;
  prompt?: PromptDraft | null;
  anyway?: boolean;
}

/** A step as the inspector shows it. It has either a `conversation`, or an `input` and an `output`. */
export interface StepDetail {
  index: number;
  kind: string;
  name: string;
  look: "edited" | "held" | "imported" | "live" | "replayed" | "reused" | "running";
  /** A preview of the input. */
  asked: string;
  /** A preview of the output. */
  answered: string;
  error: string | null;
  /** The time since the run's `epoch`. */
  start: number;
  duration: number | null;
  /** How many steps it lies inside, up to a limit. */
  depth: number;
  agent: string | null;
  /** Whether it is an unsafe call that really ran. */
  effect: boolean;
  /** What blame or provenance says of it. */
  tag: string | null;
  /** How many paths under `--files` it has changed. */
  files: number;
  /** How many changed between the step before and this one, or after the last. */
  filesBetween: number;
  parent: number | null;
  model: string | null;
  cost: number | null;
  tokens?: number;
  role?: string | null;
  inside?: Inside | null;
  /** In the answer to a search, the text around the first match. */
  match?: string | null;
  traceback: string | null;
  /** The moment at which it started. */
  time: number | null;
  /** For a stream, the time from the start to its first chunk. */
  firstToken: number | null;
  usage: Usage;
  lane: string;
  conversation: ShownConversation | null;
  input: ValueNode | null;
  output: ValueNode | null;
  /** The start of its footprint: how it touched each thing, such as `read`, and the thing. */
  touched: [string, string][];
  /** How many more things the root `touched` has. */
  moreTouched: number;
  /** Whether the root `data` holds anything but the traceback. */
  hasData: boolean;
}

/** One page of the changes of files at a step, in the order in which they were made. */
export interface StepFiles {
  total: number;
  changes: ChangedFile[];
  /** Whether the step has also changed git's own files, which are not listed. */
  inGit: boolean;
}

/** One page of the steps that pass a filter. */
export interface StepPage {
  page: number;
  /** The number of steps on all pages. */
  total: number;
  rows: StepRow[];
}

/** A step of each of two runs, or a step of one that the other lacks. */
export interface StepPair {
  a: StepRow | null;
  b: StepRow | null;
  change: "added" | "changed" | "removed" | "same";
  changes: ShownChange[];
  /** What each step gave, in full, where that differs. */
  replies?: [string | null, string | null] | null;
}

/** A step as one line of a list. */
export interface StepRow {
  index: number;
  kind: string;
  name: string;
  look: "edited" | "held" | "imported" | "live" | "replayed" | "reused" | "running";
  /** A preview of the input. */
  asked: string;
  /** A preview of the output. */
  answered: string;
  error: string | null;
  /** The time since the run's `epoch`. */
  start: number;
  duration: number | null;
  /** How many steps it lies inside, up to a limit. */
  depth: number;
  agent: string | null;
  /** Whether it is an unsafe call that really ran. */
  effect: boolean;
  /** What blame or provenance says of it. */
  tag: string | null;
  /** How many paths under `--files` it has changed. */
  files: number;
  /** How many changed between the step before and this one, or after the last. */
  filesBetween: number;
  parent: number | null;
  model: string | null;
  cost: number | null;
  tokens?: number;
  role?: string | null;
  inside?: Inside | null;
  /** In the answer to a search, the text around the first match. */
  match?: string | null;
}

/** Interrupts what a button of this widget has started. */
export interface StopWork {
  type: "stop";
}

export type Target = "files" | "input" | "options" | "output" | "state";

/** The traits that every widget keeps in step with its views. */
export interface Traits {
  _mode: Mode;
  /** The `Scene` as text: a saved notebook would give each number of a list an indented line of its own. */
  _scene_json: string;
  /** The selected step. It is the only trait that a view sets. */
  step: number;
}

/** Some tries of a model call, a sweep or a blame, with what has come of it so far. */
export interface Trial {
  number: number;
  kind: TrialKind;
  changes: ShownChange[];
  code: string;
  /** The most tries or forks that it makes. */
  planned: number;
  replies: TriedReply[];
  rates: PassRate[];
  notes: string[];
  done?: number;
  running?: boolean;
  calls?: number;
  /** With `calls`, what it has spent. */
  cost?: number | null;
  verdict?: string;
  blamed?: number | null;
  /** Why it ended early. */
  problem?: string;
}

/** What the user has chosen for a trial. */
export interface TrialChoice {
  kind: TrialKind;
  /** The tries, the forks of each variant of a sweep, or the most forks of a blame. */
  n: number;
  /**
   * What a good run does: it ends well, its result has or lacks the `text`, it calls or avoids the tool
   * of that name, or the notebook's function of that name is true of it.
   */
  check?: CheckKind;
  text?: string;
  /** Gives a new call of an unsafe tool that tool's recorded result. */
  stubbed?: boolean;
  /** None takes the cap that the estimate gives. */
  maxCalls?: number | null;
}

export type TrialKind = "blame" | "sweep" | "try";

/** What a model answered to one try. */
export interface TriedReply {
  text: string;
  /** The name and the arguments of each tool call. */
  calls: [string, string][];
  /** Whether it is what the recorded reply was. */
  same: boolean;
  tokens: number | null;
  cost: number | null;
  duration: number;
}

/** Token counts. None means that the provider did not say. */
export interface Usage {
  /** Includes the tokens read from and written to the cache. */
  input_tokens: number | null;
  /** Includes the reasoning tokens. */
  output_tokens: number | null;
  cached_tokens: number | null;
  cache_write_tokens: number | null;
  reasoning_tokens: number | null;
}

/** A step that used tokens or money. In a long run, only the largest of a few in a row is sent. */
export type UsagePoint = [
  index: number,
  /** Its input tokens. */
  context: number,
  /** The cost of the run so far. */
  spent: number,
  /** A position in `UsageReport.agents`. */
  agent: number,
];

/** Where a run's time, tokens and money went. */
export interface UsageReport {
  calls: UsagePoint[];
  /** The dearest come first. The last may stand for all the rest. */
  names: NameTotal[];
  /** The same by agent, or in a run with no two of them, by role. */
  agents: NameTotal[];
  total: NameTotal;
}

/** A recorded value, or a part of one, as a node of a tree. */
export interface ValueNode {
  /** Its name or key in the value that holds it. */
  key: string;
  /** The way to it from the root, as `fork` takes it. */
  path: string;
  type: string;
  /** A string itself, an image's URL, or a preview of any other value. Empty for an image not yet sent. */
  text: string;
  /** The full length of a string. No other value has one. */
  length?: number | null;
  /** Whether the string is longer than `text`. */
  more?: boolean;
  image?: boolean;
  /** The number of its children. */
  size?: number;
  /** The first of them, if they are sent before they are asked for. */
  children?: ValueNode[] | null;
  /** Whether it is a function, module or client that holds no state to look at. */
  idle?: boolean;
}
