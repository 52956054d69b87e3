// Answers from data in the page. What depends on a filter or a zoom is worked out here, as
// search.py and lanes.py do it in a kernel; all else was answered when the page was written.
import type { Axis, Detail, Filter, Mark, Marks, Message, Row, Scene, Span } from "./answers";
import type { Transport } from "./client";

export interface Embedded {
  scene: Scene;
  rows: Row[];
  texts: string[];
  lanes: string[];
  laneOf: number[];
  answers: Record<string, unknown>;
}

const PAGE = 40;
const MOST_MARKS = 600;

/** Undoes page.py's pooling: each entry is a value, whose parts are the numbers of earlier entries. */
export function unpool(entries: unknown[]): Embedded {
  const values: unknown[] = [];
  for (const entry of entries) {
    if (Array.isArray(entry)) values.push(entry.map((at) => values[at]));
    else if (entry && typeof entry === "object")
      values.push(Object.fromEntries(Object.entries(entry).map(([name, at]) => [name, values[at]])));
    else values.push(entry);
  }
  return values.at(-1) as Embedded;
}

function passes(row: Row, only: string): boolean {
  if (only === "errors") return row.error != null;
  if (only === "effects") return row.effect;
  return ["", `kind:${row.kind}`, `origin:${row.look}`, `agent:${row.agent}`].includes(only);
}

function thin(all: Marks, window: Span | null): Marks {
  const [low, high] = window ?? all.window;
  const seen = all.marks.filter(([, , from, to]) => from <= high && to >= low);
  if (seen.length <= MOST_MARKS) return { ...all, window: [low, high], marks: seen };
  const width = (high - low) / Math.floor(MOST_MARKS / Math.max(all.lanes.length, 2));
  const bins = new Map<string, Mark>();
  for (const [index, lane, from, to, kind, look, failed] of seen) {
    const start = low + Math.floor((Math.max(from, low) - low) / width) * width;
    const kept = bins.get(`${lane} ${start}`);
    const end = Math.max(start + width, to, kept?.[3] ?? 0);
    if (kept && (kept[6] || !failed)) kept[3] = end;
    else bins.set(`${lane} ${start}`, [index, lane, start, end, kind, look, failed, ""]);
  }
  return { ...all, window: [low, high], merged: true, marks: [...bins.values()] };
}

export function embedded({ rows, texts, lanes, laneOf, answers }: Embedded): Transport {
  const matches = (filter: Filter) => {
    const sought = filter?.text?.toLowerCase() ?? "";
    return filter
      ? rows.filter((row) => passes(row, filter.only) && texts[row.index]?.includes(sought))
      : rows;
  };
  const place = (row: Row, axis: Axis): Span =>
    axis === "time" ? [row.start, row.start + (row.duration ?? 0)] : [row.index, row.index + 1];
  const computed = {
    prepare: () => rows.length,
    rows(filter: Filter, page: number) {
      const found = matches(filter);
      return { page, total: found.length, rows: found.slice(page * PAGE, (page + 1) * PAGE) };
    },
    position: (filter: Filter, index: number) => matches(filter).filter((row) => row.index < index).length,
    seek(filter: Filter, index: number, by: number) {
      const side = matches(filter).filter((row) => (row.index - index) * by > 0);
      return (by > 0 ? side.slice(0, by).at(-1) : side.slice(by)[0])?.index ?? null;
    },
    at_time: (seconds: number) =>
      (
        rows.find((row) => row.start >= seconds && row.start < seconds + 1) ??
        rows.findLast((row) => row.start < seconds)
      )?.index ?? 0,
    marks(filter: Filter, axis: Axis, window: Span | null) {
      const end = rows.reduce((most, row) => Math.max(most, place(row, axis)[1]), 0) || 1;
      const marks = matches(filter).map((row): Mark => {
        const { index, kind, look, error, name } = row;
        return [index, laneOf[index] ?? 0, ...place(row, axis), kind, look, error ? 1 : 0, name];
      });
      return thin({ lanes, axis, window: [0, end], merged: false, marks }, window);
    },
    earlier(index: number, start: number, stop: number) {
      const messages: Message[] = [];
      for (let at: number | null = index, known = stop; at != null && known > start; ) {
        const talk: Detail["conversation"] = (answers[`step ${at}`] as Detail).conversation;
        if (!talk) break;
        for (; known > Math.max(talk.shared, start); known--)
          messages.unshift(talk.last[known - 1 - talk.shared] as Message);
        at = talk.base;
      }
      return messages;
    },
    flame: (by: string, window: Span | null) => thin(answers[`flame ${by}`] as Marks, window),
  } as Record<string, (...args: never[]) => unknown>;

  return async (_run, question, args) => {
    const answer = computed[question]
      ? computed[question](...(args as never[]))
      : answers[[question, ...args].join(" ")];
    if (answer === undefined)
      throw new Error("This is not in the file. Open the run in a notebook to see it.");
    return answer;
  };
}
