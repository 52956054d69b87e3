// Recorded values as trees and texts, as api/values.py makes them in a kernel.
import { CHILDREN_PER_PAGE, type ValueNode } from "../link/messages";

/** A dict keeps its order this way, and a number, a boolean or null its digits. Values share their parts. */
export type Recorded = string | Recorded[] | { keys: string[]; values: Recorded[] } | { json: string };
export type StateEdit = [action: "set" | "insert" | "remove", keys: (string | number)[], value: Recorded];

const ATOMS: Record<string, [type: string, text: string]> = {
  null: ["NoneType", "None"],
  true: ["bool", "True"],
  false: ["bool", "False"],
};
const PREVIEW = 100;
const MOST_HITS = 20;

const isAtom = (value: Recorded) => typeof value !== "string" && "json" in value;

function partsOf(value: Recorded): Recorded[] {
  if (typeof value === "string" || isAtom(value)) return [];
  return Array.isArray(value) ? value : value.values;
}

function keyAt(value: Recorded, at: number): string | number {
  return typeof value !== "string" && "values" in value && !Array.isArray(value)
    ? (value.keys[at] ?? "")
    : at;
}

/** As Python's `repr` writes it. */
function literal(key: string | number): string {
  const json = JSON.stringify(key);
  if (typeof key === "number" || (key.includes("'") && !key.includes('"'))) return json;
  return `'${json.slice(1, -1).replaceAll('\\"', '"').replaceAll("'", "\\'")}'`;
}

function join(path: string, key: string | number): string {
  const isName = !path && typeof key === "string" && /^[\p{XID_Start}_]\p{XID_Continue}*$/u.test(key);
  return isName ? key : `${path}[${literal(key)}]`;
}

function preview(value: Recorded, room: number): string {
  if (typeof value === "string") return literal(value.slice(0, room + 1));
  if (isAtom(value)) return ATOMS[value.json]?.[1] ?? value.json;
  const [isList, parts] = [Array.isArray(value), partsOf(value)];
  let text = "";
  for (let at = 0; at < parts.length && text.length <= room; at++) {
    const name = isList ? "" : `${literal(keyAt(value, at))}: `;
    text += `${at ? ", " : ""}${name}${preview(parts[at] as Recorded, room - text.length - 1)}`;
  }
  return isList ? `[${text}]` : `{${text}}`;
}

/** A small value comes with its first levels, which a view takes as a sign to open them. */
export function nodeOf(value: Recorded, key = "", path = "", depth = 3, left = { parts: 400 }): ValueNode {
  if (typeof value === "string") {
    const isImage = value.startsWith("data:image/");
    return { key, path, type: "str", text: value, ...(isImage ? { image: true } : { length: value.length }) };
  }
  const text = preview(value, PREVIEW);
  if (isAtom(value))
    return { key, path, text, type: ATOMS[value.json]?.[0] ?? (/^-?\d+$/.test(text) ? "int" : "float") };
  const size = partsOf(value).length;
  const shown = text.length > PREVIEW ? `${text.slice(0, PREVIEW - 1)}…` : text;
  const node: ValueNode = { key, path, type: Array.isArray(value) ? "list" : "dict", text: shown, size };
  if (size && depth > 0 && size <= Math.min(left.parts, CHILDREN_PER_PAGE)) {
    left.parts -= size;
    node.children = childrenOf(value, path, 0, depth - 1, left);
  }
  return node;
}

function childrenOf(
  value: Recorded,
  path: string,
  start: number,
  depth = 0,
  left = { parts: 0 },
): ValueNode[] {
  return partsOf(value)
    .slice(start, start + CHILDREN_PER_PAGE)
    .map((part, at) => {
      const key = keyAt(value, start + at);
      return nodeOf(part, String(key), join(path, key), depth, left);
    });
}

function descend(root: Recorded, trail: number[]): [Recorded, string] {
  let [value, path] = [root, ""];
  for (const at of trail) {
    const part = partsOf(value)[at];
    if (part === undefined) throw new Error("This value is not there at this step.");
    [value, path] = [part, join(path, keyAt(value, at))];
  }
  return [value, path];
}

export const nodesAt = (root: Recorded, trail: number[], start: number) =>
  childrenOf(...descend(root, trail), start);

export const textAt = (root: Recorded, trail: number[]) => nodeOf(descend(root, trail)[0]).text;

function json(value: Recorded, indent: string): string {
  if (typeof value === "string") return JSON.stringify(value);
  if (isAtom(value)) return value.json;
  const isList = Array.isArray(value);
  const lines = partsOf(value).map((part, at) => {
    const name = isList ? "" : `${JSON.stringify(keyAt(value, at))}: `;
    return `\n${indent}  ${name}${json(part, `${indent}  `)}`;
  });
  const inner = lines.length ? `${lines.join(",")}\n${indent}` : "";
  return isList ? `[${inner}]` : `{${inner}}`;
}

/** A text as it is, and any other value as JSON. */
export const asText = (value: Recorded) => (typeof value === "string" ? value : json(value, ""));

/** The trails to the first keys and leaves that hold a text, which is in lower case. */
export function trailsTo(root: Recorded | undefined, sought: string): number[][] {
  const found: number[][] = [];
  function visit(value: Recorded, name: string, trail: number[]) {
    if (found.length === MOST_HITS) return;
    const parts = partsOf(value);
    const texts = parts.length ? [name] : [name, nodeOf(value).text];
    if (texts.some((text) => text.toLowerCase().includes(sought))) found.push(trail);
    for (const [at, part] of parts.entries())
      visit(part, Array.isArray(value) ? "" : `[${literal(keyAt(value, at))}]`, [...trail, at]);
  }
  if (root !== undefined) visit(root, "", []);
  return found;
}

/** A copy with the edit made. It shares all that the edit does not lead through. */
export function edited(value: Recorded, [action, [key, ...rest], given]: StateEdit): Recorded {
  if (key === undefined) return given;
  const values = [...partsOf(value)];
  const keys = Array.isArray(value) ? null : [...(value as { keys: string[] }).keys];
  let at = keys ? keys.indexOf(key as string) : (key as number);
  if (keys && at < 0) at = keys.push(key as string) - 1;
  if (rest.length) values[at] = edited(values[at] as Recorded, [action, rest, given]);
  else if (action === "set") values[at] = given;
  else if (action === "insert") values.splice(at, 0, given);
  else for (const list of [values, keys]) list?.splice(at, 1);
  return keys ? { keys, values } : values;
}
