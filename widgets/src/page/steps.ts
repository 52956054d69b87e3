// The list of steps: filtered, searched and folded, as api/search.py and api/outline.py do it in a kernel.
import { type Filter, STEPS_PER_PAGE, type StepPage, type StepRow } from "../link/messages";

const narrows = (filter: Filter | null) => !!(filter?.picks?.length || filter?.only || filter?.text);

/** The line of the first match, from a few words before it. */
function around(text: string, sought: string): string | null {
  const at = text.toLowerCase().indexOf(sought.toLowerCase());
  if (at < 0) return null;
  const line = at && text.lastIndexOf("\n", at - 1) + 1;
  const start = Math.max(line, at - 16);
  const end = at + sought.length;
  return (start > line ? "…" : "") + text.slice(start, end) + text.slice(end, end + 80).split("\n")[0];
}

/** Keeps the last result, since a view asks several questions with one filter. */
function remembering<T>(work: (filter: Filter | null) => T): (filter: Filter | null) => T {
  let last: [string, T] | null = null;
  return (filter) => {
    const key = JSON.stringify(filter);
    if (last?.[0] !== key) last = [key, work(filter)];
    return last[1];
  };
}

/** `texts` has what a search reads of each step, and `noted` the steps that have a note or a score. */
export function stepList(rows: StepRow[], texts: string[], noted: Set<number | null>) {
  const lower = texts.map((text) => text.toLowerCase());

  function passes(row: StepRow, pick: string): boolean {
    if (pick === "errors") return row.error != null;
    if (pick === "effects") return row.effect;
    if (pick === "files") return row.files + row.filesBetween > 0;
    if (pick === "noted") return noted.has(row.index);
    const { kind, look, agent, role, model } = row;
    const origin = look === "held" || look === "running" ? "live" : look;
    return Object.entries({ kind, origin, agent, role, model }).some(
      ([field, value]) => value != null && pick === `${field}:${value}`,
    );
  }

  /** In order of time, and with no regard to folds. Of several picks for one field, a step needs only one. */
  const matches = remembering((filter) => {
    const picks = [...(filter?.picks ?? []), filter?.only ?? ""].filter(Boolean);
    const fieldOf = (pick: string) => pick.split(":")[0];
    const sought = filter?.text?.toLowerCase() ?? "";
    return rows.filter(
      (row) =>
        picks.every((pick) => picks.some((like) => fieldOf(like) === fieldOf(pick) && passes(row, like))) &&
        lower[row.index]?.includes(sought),
    );
  });

  const children = new Map<number | null, StepRow[]>();
  for (const row of rows.toReversed()) {
    if (!children.has(row.parent)) children.set(row.parent, []);
    children.get(row.parent)?.push(row);
  }

  /** With a filter that only folds, each step is followed by those that ran inside it. */
  const listed = remembering((filter) => {
    if (narrows(filter)) return matches(filter);
    const found: StepRow[] = [];
    const todo = [...(children.get(null) ?? [])];
    for (let row = todo.pop(); row; row = todo.pop()) {
      found.push(row);
      if (!!filter?.toggled?.includes(row.index) === !!filter?.foldAll)
        for (const child of children.get(row.index) ?? []) todo.push(child);
    }
    return found;
  });

  /** How many listed steps come before this one, or before the fold that hides it. */
  function position(filter: Filter | null, index: number): number {
    const shown = listed(filter);
    if (narrows(filter)) return shown.filter((row) => row.index < index).length;
    for (let row = rows[Math.min(index, rows.length - 1)]; row; row = rows[row.parent ?? -1])
      if (shown.includes(row)) return shown.indexOf(row);
    return 0;
  }

  function seek(filter: Filter | null, index: number, by: number): number | null {
    const shown = listed(filter);
    if (narrows(filter) || children.size <= 1) {
      const side = shown.filter((row) => (row.index - index) * by > 0);
      return (by > 0 ? side.slice(0, by).at(-1) : side.slice(by)[0])?.index ?? null;
    }
    const place = index < 0 ? -1 : position(filter, index);
    const moved = Math.max(0, Math.min(place + by, shown.length - 1));
    return (moved - place) * by > 0 ? (shown[moved]?.index ?? null) : null;
  }

  function page(filter: Filter | null, at: number): StepPage {
    const [shown, sought] = [listed(filter), filter?.text];
    const onPage = shown.slice(at * STEPS_PER_PAGE, (at + 1) * STEPS_PER_PAGE);
    const marked = (row: StepRow) =>
      sought ? { ...row, match: around(texts[row.index] ?? "", sought) } : row;
    return { page: at, total: shown.length, rows: onPage.map(marked) };
  }

  return { matches, position, seek, page };
}
