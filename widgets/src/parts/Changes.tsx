import type { ShownChange } from "../link/messages";
import { visible } from "./format";

/** An edit that has been made is drawn like one that is drafted, but it has more kinds of target. */
type Change = Omit<ShownChange, "target"> & { target?: string | null; more?: boolean };

const CONTEXT = 40;

/** An unchanged stretch is there to show where a change is, so it gets a part of one line. */
function around(text: string): string {
  const line = text.replace(/\s+/g, " ");
  if (line.length <= 2.5 * CONTEXT) return line;
  // It cuts between words.
  return `${line.slice(0, CONTEXT).replace(/ \S*$/, "")} … ${line.slice(-CONTEXT).replace(/^\S* /, "")}`;
}

function Values({ change }: { change: Change }) {
  if (["created", "deleted", "unchanged"].includes(change.change))
    return (
      <>
        <span class={`look ${change.change}`}>{change.change}</span>{" "}
        {change.after && <ins>{change.after}</ins>}
      </>
    );
  if (change.words)
    return (
      <>
        {change.words.map(([op, text], at) =>
          op === "same" ? (
            around(text)
          ) : op === "added" ? (
            <ins key={at}>{text}</ins>
          ) : (
            <del key={at}>{text}</del>
          ),
        )}
      </>
    );
  return (
    <>
      {change.change !== "added" && <del>{change.before}</del>}
      {change.change === "changed" && <span class="dim"> → </span>}
      {change.change !== "removed" && <ins>{change.after}</ins>}
    </>
  );
}

export function Changes({ changes, label }: { changes: Change[]; label: string }) {
  return (
    <ul class="changes" aria-label={label}>
      {changes.map((change, at) => (
        <li key={at}>
          <span class="path">
            {change.target && <span class="dim">{change.target} </span>}
            {visible(change.path)}
          </span>{" "}
          <span>
            <Values change={change} />
            {change.more && <span class="dim"> and more</span>}
          </span>
        </li>
      ))}
    </ul>
  );
}
