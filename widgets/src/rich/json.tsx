// JSON is laid out from its own tokens. JSON.parse would round long numbers, and reorder or drop keys.
import type { ComponentChildren } from "preact";

type Value = string | { isList: boolean; items: [key: string, value: Value][] };

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*(?:"|\\?$)|[[\]{}]|[^\s"[\]{},:]+/g;
const ONE_LINE = 60;
const MOST_COLUMNS = 10;

/** A text that was cut short is read as far as it goes. */
function read(tokens: string[]): Value {
  const token = tokens.pop() ?? "";
  if (token !== "[" && token !== "{") return token;
  const isList = token === "[";
  const items: [string, Value][] = [];
  while (tokens.length && tokens.at(-1) !== (isList ? "]" : "}"))
    items.push([isList ? "" : (tokens.pop() ?? ""), read(tokens)]);
  tokens.pop();
  return { isList, items };
}

function unquoted(token: string): string {
  for (const closed of [token, `${token}"`]) {
    try {
      return String(JSON.parse(closed));
    } catch {}
  }
  return token.slice(1);
}

function atom(token: string, quote = '"') {
  if (!token.startsWith('"')) return <span class="hljs-number">{token}</span>;
  return <span class="hljs-string">{quote + unquoted(token) + quote}</span>;
}

function length(value: Value): number {
  if (typeof value === "string") return value.length;
  return value.items.reduce((sum, [key, item]) => sum + key.length + length(item) + 3, 2);
}

/** The keys of a list of records that all have the same few, with short values. */
function columnsOf({ isList, items }: Exclude<Value, string>): string[] | null {
  const keys = items.map(([, row]) =>
    typeof row === "string" || row.isList || row.items.some(([, cell]) => length(cell) > 2 * ONE_LINE)
      ? []
      : row.items.map(([key]) => key),
  );
  const [first = []] = keys;
  const fits = isList && keys.length > 1 && first.length > 1 && first.length <= MOST_COLUMNS;
  return fits && keys.every((each) => each.join() === first.join()) ? first : null;
}

function table(columns: string[], rows: Value[]) {
  return (
    <div class="wide">
      <table>
        <thead>
          <tr>
            {columns.map((key, at) => (
              <th key={at}>{unquoted(key)}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, at) => (
            <tr key={at}>
              {typeof row !== "string" &&
                row.items.map(([, cell], n) => (
                  // Without its quotes, a text such as "7" would pass for a number.
                  <td key={n}>
                    {typeof cell === "string" && /^"(?![\d.-]*"|true"|false"|null")/.test(cell)
                      ? atom(cell, "")
                      : draw(cell)}
                  </td>
                ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function draw(value: Value): ComponentChildren {
  if (typeof value === "string") return atom(value);
  const { isList, items } = value;
  const columns = columnsOf(value);
  if (columns)
    return table(
      columns,
      items.map(([, row]) => row),
    );
  const inline = length(value) <= ONE_LINE;
  const Item = inline ? "span" : "div";
  return [
    isList ? "[" : "{",
    items.map(([key, item], at) => (
      <Item key={at} class="item">
        {!isList && `${unquoted(key)}: `}
        {draw(item)}
        {inline && at < items.length - 1 && ", "}
      </Item>
    )),
    isList ? "]" : "}",
  ];
}

/** Null if the text is no JSON. One that ends in "…" is taken for the start of some. */
export function json(text: string): ComponentChildren {
  try {
    if (!text.endsWith("…")) JSON.parse(text);
  } catch {
    return null;
  }
  const tokens = (text.match(TOKEN) ?? []).toReversed();
  const value = read(tokens);
  return tokens.length ? null : <div class="json mono">{draw(value)}</div>;
}
