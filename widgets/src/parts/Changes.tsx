import type { ShownChange } from "../link/messages";

/** An edit that has been made is drawn like one that is drafted, but it has more kinds of target. */
type Change = Omit<ShownChange, "target"> & { target?: string | null };

function Values({ change }: { change: Change }) {
  if (change.words)
    return (
      <>
        {change.words.map(([op, text], at) =>
          op === "same" ? text : op === "added" ? <ins key={at}>{text}</ins> : <del key={at}>{text}</del>,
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
            {change.path}
          </span>{" "}
          <span>
            <Values change={change} />
          </span>
        </li>
      ))}
    </ul>
  );
}
