// Bars for a stretch of an axis, merged as api/lanes.py merges them in a kernel.
import { type Mark, type Marks, MOST_MARKS, MOST_MERGED, type Span } from "../link/messages";

interface Group {
  /** It gives the bar its colour, and a click on the bar selects its step. */
  longest: Mark;
  start: number;
  end: number;
  count: number;
  errors: number;
  filled: number;
}

const lengthOf = ([, , start, end]: Mark) => end - start;

/** Joins neighbours for as long as the bar stays within `reach`. A longer step keeps its own. */
function joined(row: Group[], reach: number): Group[] {
  const found: Group[] = [];
  for (const group of row) {
    const last = found.at(-1);
    if (!last || Math.max(last.end, group.end) - last.start > reach) {
      found.push({ ...group });
      continue;
    }
    if (lengthOf(group.longest) > lengthOf(last.longest)) last.longest = group.longest;
    last.end = Math.max(last.end, group.end);
    for (const sum of ["count", "errors", "filled"] as const) last[sum] += group[sum];
  }
  return found;
}

/** Only marks that look the same are merged, so a bar has the colour of every step in it. */
function merged(marks: Mark[], width: number): Mark[] {
  const alike = new Map<string, Group[]>();
  for (const mark of marks.toSorted((a, b) => a[2] - b[2])) {
    const [, lane, start, end, kind, look, errors, , count = 1] = mark;
    const key = JSON.stringify([lane, kind, look, errors > 0]);
    if (!alike.has(key)) alike.set(key, []);
    alike.get(key)?.push({ longest: mark, start, end, count, errors, filled: end - start });
  }
  let rows = [...alike.values()];
  for (
    let reach = (width || 1) / MOST_MARKS;
    rows.flat().length > Math.max(MOST_MERGED, rows.length);
    reach *= 2
  )
    rows = rows.map((row) => joined(row, reach));
  return rows
    .flat()
    .toSorted((a, b) => a.start - b.start)
    .map(({ longest, start, end, count, errors, filled }): Mark => {
      const [index, lane, , , kind, look, , name, own = 1] = longest;
      const share = filled < end - start ? filled / (end - start) : 1;
      return [index, lane, start, end, kind, look, errors, count === own ? name : "", count, share];
    });
}

export function within(all: Marks, window: Span | null): Marks {
  const [low, high] = window ?? all.window;
  const seen = all.marks.filter(([, , from, to]) => from <= high && to >= low);
  if (seen.length <= MOST_MARKS) return { ...all, window: [low, high], marks: seen };
  return { ...all, window: [low, high], merged: true, marks: merged(seen, high - low) };
}
