import { useState } from "preact/hooks";
import { useAnswer, useView } from "../link/context";
import type { Relative, ShownEdit } from "../link/messages";
import { Await } from "../parts/Await";
import { counted, runName, visible } from "../parts/format";
import { Compare } from "./Compare";

/** Each run after its parent, with its depth. */
function inOrder(runs: Relative[]): [Relative, number][] {
  const ids = new Set(runs.map((run) => run.id));
  const under = (run: Relative, depth: number): [Relative, number][] => [
    [run, depth],
    ...runs.filter((other) => other.parent === run.id).flatMap((other) => under(other, depth + 1)),
  ];
  return runs.filter((run) => !run.parent || !ids.has(run.parent)).flatMap((run) => under(run, 0));
}

function describeEdit({ path, kind, before, after, change, more }: ShownEdit): string {
  if (kind === "state" || kind === "input") return `${path} = ${after}`;
  if (kind !== "files") return `${kind}${path && ` of ${path}`} = ${after}`;
  return [visible(path), change ?? "=", change === "removed" ? before : after, more && "and more"]
    .filter(Boolean)
    .join(" ");
}

function describe({ forkedAt, edits, count, approvals, result }: Relative): string {
  // A model's whole reply would push the other edits out of the line.
  const made = edits
    .toSorted((a, b) => +(a.kind === "output") - +(b.kind === "output"))
    .map(describeEdit)
    .join(", ");
  const approved = !!approvals && counted(approvals, "approval");
  const facts = [counted(count, "step"), forkedAt != null && `from step ${forkedAt}`, approved, made];
  return facts.filter(Boolean).join(" · ") + (result ? ` → ${result}` : "");
}

export function Branches({ onOpen }: { onOpen(): void }) {
  const { head, scene, show } = useView();
  const [opened] = useState(Math.random);
  const [chosen, choose] = useState("");
  function open(run: string, step?: number) {
    show(run, step);
    onOpen();
  }
  return (
    <div class="branches">
      <Await asked={useAnswer("relatives", {}, `${opened} ${scene.serial}`)}>
        {(runs) => {
          const others = runs.filter((run) => run.id !== head.id);
          const own = runs.find((run) => run.id === head.id);
          const other =
            others.find((run) => run.id === chosen) ??
            others.find((run) => run.id === own?.parent) ??
            others.at(-1);
          return (
            <>
              <ul class="family" aria-label="Tree of forks">
                {inOrder(runs).map(([run, depth]) => (
                  <li key={run.id} aria-current={run.id === head.id}>
                    {depth > 0 && (
                      <span class="dim" style={{ paddingLeft: `${Math.min(depth - 1, 10) * 16 + 4}px` }}>
                        └
                      </span>
                    )}
                    <button type="button" class="link" title="Open" onClick={() => open(run.id)}>
                      {runName(run)}
                    </button>
                    <span class={`status ${run.status}`}>{run.status}</span>
                    <span class="facts" title={describe(run)}>
                      {describe(run)}
                    </span>
                    {run.id === head.id ? (
                      <span class="dim">in view</span>
                    ) : (
                      <button
                        type="button"
                        aria-label={`Compare with ${runName(run)}`}
                        aria-pressed={run === other}
                        onClick={() => choose(run.id)}
                      >
                        Compare
                      </button>
                    )}
                  </li>
                ))}
              </ul>
              {other ? (
                <Compare key={head.id + other.id} other={other} open={open} />
              ) : (
                <p class="empty">This run has no branches yet. Pick a step, edit it, and press Fork.</p>
              )}
            </>
          );
        }}
      </Await>
    </div>
  );
}
