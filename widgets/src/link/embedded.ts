// Answers from the data in an exported page. What depends on a filter, a zoom or a click is worked out
// here and in src/page/; all else was answered when the page was written.
import { within } from "../page/marks";
import { stepList } from "../page/steps";
import {
  asText,
  edited,
  nodeOf,
  nodesAt,
  type Recorded,
  type StateEdit,
  textAt,
  trailsTo,
} from "../page/values";
import { type Answer, type Args, type QuestionName, question, questionKey, type Transport } from "./client";
import type { Axis, Mark, PageData, ShownChange, ShownFrame, ShownMessage, Span, StepRow } from "./messages";

/** What views/page/contents.py writes. */
export interface Contents extends PageData {
  /** Each step's values, by their roots. */
  values: Record<string, Recorded>[];
  result: Recorded;
  /** For a step before which the state has changed, the number of changes and the first of them. */
  changes: Record<number, [number, ShownChange[]]>;
  /** For some steps, the stack, and the edits that make the variables of those of the last such step. */
  states: Record<number, { edits: StateEdit[]; stack: ShownFrame[] }>;
}

function needed<T>(found: T | undefined): T {
  if (found === undefined) throw new Error("This is not in the file. Open the run in a notebook to see it.");
  return found;
}

export function embedded({
  rows,
  texts,
  lanes,
  laneOf,
  answers,
  values,
  result,
  changes,
  states,
}: Contents): Transport {
  const ready = new Map(answers.map(([asked, answer]) => [questionKey(asked), answer]));
  const peek = <Q extends QuestionName>(type: Q, args: Args<Q>) =>
    ready.get(questionKey(question(type, args))) as Answer<Q> | undefined;
  const readyAnswer = <Q extends QuestionName>(type: Q, args: Args<Q>) => needed(peek(type, args));
  const steps = stepList(rows, texts, new Set(peek("about", {})?.remarks.map(({ step }) => step)));

  function stateAt(index: number): Recorded {
    needed(states[index]);
    return Object.entries(states)
      .flatMap(([at, { edits }]) => (Number(at) <= index ? edits : []))
      .reduce(edited, "");
  }

  function rootOf({ index, root }: { index: number; root: string }): Recorded {
    if (root === "state") return stateAt(index);
    return root === "result" ? result : needed(values[index]?.[root]);
  }

  /** A call has only the messages that it does not share with an earlier one. */
  function messagesOf(index: number, start: number, stop: number): ShownMessage[] {
    const messages: ShownMessage[] = [];
    let talk = readyAnswer("step", { index }).conversation;
    for (let known = Math.min(stop, talk?.total ?? 0); talk && known > start; ) {
      for (; known > Math.max(talk.shared, start); known--)
        messages.push(talk.last[known - 1 - talk.shared] as ShownMessage);
      talk = talk.base == null ? null : readyAnswer("step", { index: talk.base }).conversation;
    }
    return messages.reverse();
  }

  function messageAt(index: number, at: number): ShownMessage {
    const talk = readyAnswer("step", { index }).conversation;
    return needed(at === talk?.total ? talk.reply : messagesOf(index, at, at + 1)[0]);
  }

  const place = (row: StepRow, axis: Axis): Span =>
    axis === "time" ? [row.start, row.start + (row.duration ?? 0)] : [row.index, row.index + 1];

  const computed: { [Q in QuestionName]?: (args: Args<Q>) => Answer<Q> } = {
    prepare: () => rows.length,
    rows: ({ filter, page }) => steps.page(filter, page),
    position: ({ filter, index }) => steps.position(filter, index),
    seek: ({ filter, index, by }) => steps.seek(filter, index, by),
    at_time: ({ seconds }) =>
      (
        rows.find((row) => row.start >= seconds && row.start < seconds + 1) ??
        rows.findLast((row) => row.start < seconds)
      )?.index ?? 0,
    marks({ filter, axis, window }) {
      const end = rows.reduce((most, row) => Math.max(most, place(row, axis)[1]), 0) || 1;
      const marks = steps.matches(filter).map((row): Mark => {
        const { index, kind, look, error, name } = row;
        return [
          index,
          laneOf[index] ?? 0,
          ...place(row, axis),
          kind,
          look,
          error == null ? 0 : 1,
          name,
          1,
          1,
        ];
      });
      return within({ lanes, axis, window: [0, end], merged: false, marks }, window);
    },
    flame: ({ by, window }) => within(readyAnswer("flame", { by, window: null }), window),
    step({ index }) {
      const detail = readyAnswer("step", { index });
      const tree = (root: string) => (detail.conversation ? null : nodeOf(rootOf({ index, root })));
      return { ...detail, input: tree("input"), output: tree("output") };
    },
    earlier: ({ index, start, stop }) => messagesOf(index, start, stop),
    message: ({ index, at }) => messageAt(index, at),
    hits({ index, text }) {
      const sought = text.toLowerCase();
      const talk = readyAnswer("step", { index }).conversation;
      const { input, output } = talk ? {} : (values[index] ?? {});
      const fresh = talk && (talk.base == null ? talk.last.map((_, at) => at) : talk.fresh);
      const messages = [...(fresh ?? []), ...(talk ? [talk.total] : [])].filter((at) => {
        const { content, calls } = messageAt(index, at);
        return [content, ...calls.flat()].some((said) => said.toLowerCase().includes(sought));
      });
      return { messages, input: trailsTo(input, sought), output: trailsTo(output, sought) };
    },
    value: (args) => nodeOf(rootOf(args)),
    nodes: (args) => nodesAt(rootOf(args), args.trail, args.start),
    text: (args) => textAt(rootOf(args), args.trail),
    whole: (args) => asText(rootOf(args)),
    // A page compares a state only with the one before it.
    state({ index }) {
      const [changed, first] = changes[index] ?? [0, []];
      const root = nodeOf(states[index] ? stateAt(index) : "");
      return { root, between: [Math.max(index - 1, 0), index], changed, changes: first };
    },
    stack: ({ index }) => needed(states[index]).stack,
  };
  function answer<Q extends QuestionName>(type: Q, args: Args<Q>): Answer<Q> {
    const compute = computed[type];
    return compute ? compute(args) : readyAnswer(type, args);
  }

  return async (_run, { type, ...args }) => answer(type, args);
}
