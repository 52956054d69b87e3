/** Undoes views/page/pool.py: each entry is a value, whose parts are the numbers of earlier entries. */
export function unpool(entries: unknown[]): unknown {
  const values: unknown[] = [];
  for (const entry of entries) {
    if (Array.isArray(entry)) values.push(entry.map((at) => values[at]));
    else if (entry && typeof entry === "object")
      values.push(Object.fromEntries(Object.entries(entry).map(([name, at]) => [name, values[at]])));
    else values.push(entry);
  }
  return values.at(-1);
}
