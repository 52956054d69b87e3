import { useEffect, useState } from "preact/hooks";
import { type Asked, useAnswer, useView } from "../link/context";
import type { ActionName, Effects, ShownHold } from "../link/messages";
import { Await } from "../parts/Await";
import { counted, nameIn } from "../parts/format";
import { CodeEditor } from "./CodeEditor";
import { LOCK_MS, useDrafts } from "./drafts";
import { Press } from "./Press";
import { useReview } from "./Review";

const APPROVAL: Record<string, string> = {
  stale: "Run it a second time",
  overwritten: "Read it as it is now",
};

function AlreadyRun({ effects: { value, error } }: { effects: Asked<Effects> }) {
  const { scene } = useView();
  if (!value) return error ? <p class="problem">{error}</p> : null;
  if (!value.total) return <p class="dim">No call with side effects has run in this tree of forks.</p>;
  return (
    <details open>
      <summary>{counted(value.total, "call")} already really ran in this tree of forks</summary>
      <ul class="effects" aria-label="Calls that really ran">
        {value.calls.map(({ run, step, call, outcome }) => (
          <li key={`${run} ${step}`}>
            <code>
              {call} → {outcome}
            </code>{" "}
            <span class="dim">
              in {nameIn(scene, run)}, step {step}
            </span>
          </li>
        ))}
        {value.total > value.calls.length && <li class="dim">to_df("effects") has the rest.</li>}
      </ul>
    </details>
  );
}

/** It starts from the result that the same call has in the recording. */
function Give({ step }: { step: number }) {
  const { drafts, type, act, round } = useDrafts(step);
  const recorded = useAnswer("document", { index: step, target: "output", path: "" });
  const draft = drafts.find((each) => each.target === "output" && !each.path);
  return (
    <Await asked={recorded}>
      {({ text }) => (
        <div class="give">
          <CodeEditor
            key={round}
            text={draft?.text ?? text}
            label="Result as JSON"
            onChange={(now) => type("output", "", now === text ? null : now)}
          />
          <Press
            class="primary"
            onPress={() =>
              act("give", draft ? {} : { drafts: [...drafts, { target: "output", path: "", text }] })
            }
          >
            Go on with this result
          </Press>
        </div>
      )}
    </Await>
  );
}

export function HeldCall({ held }: { held: ShownHold }) {
  const { forkable, head, scene, select, show } = useView();
  const { count, act, edit, discard, refusal } = useDrafts(held.step);
  const [giving, setGiving] = useState(false);
  const [opened] = useState(Math.random);
  // It may have come up under a pointer that is still clicking on the last one.
  const [armed, arm] = useState(!head.hasRecipe);
  useEffect(() => {
    const timer = setTimeout(() => arm(true), LOCK_MS);
    return () => clearTimeout(timer);
  }, []);
  const paused = head.status === "paused";
  const needsPython = held.reason === "secret" || held.reason === "handle";
  const offers = forkable && !needsPython && !(paused && held.isSettled);
  const effects = useAnswer(
    "effects",
    forkable && !paused ? {} : null,
    `${opened} ${scene.serial} ${refusal?.text}`,
  );
  const { call, problems = [], changes = [] } = useReview(held.step, count > 0).value ?? {};
  const editsTheState = changes.some((change) => change.target === "state");
  const button = (name: string, action: ActionName, primary = false) => (
    <Press
      class={primary ? "primary" : undefined}
      disabled={!armed || (action === "approve" && !effects.value && !effects.error)}
      onPress={() => act(action, { effectsSeen: effects.value?.total })}
    >
      {name}
    </Press>
  );
  const editButton = held.kind !== "effect" && (
    <button
      type="button"
      onClick={() => {
        select(held.step);
        edit("input", "");
      }}
    >
      Edit the call
    </button>
  );
  return (
    <section class={paused ? "notice held paused" : "notice held warn"} aria-label="Held call">
      <div class="split">
        <span>
          <b>
            {paused ? "Paused" : "Blocked"} at step {held.step}
          </b>{" "}
          <code>{held.call}</code>
          <br />
          {held.why}
        </span>
        {offers && (
          <span class="actions">
            {paused ? (
              <>
                {button(count ? "Continue with edits" : "Continue", "continue", true)}
                {button("Step once", "step")}
                {editButton}
                {button("Abort", "abort")}
              </>
            ) : held.reason === "cap" ? (
              (!held.sequel || count > 0) && button("Go on without the cap", "retry")
            ) : (
              <>
                {held.offersSandbox && button("Run in the sandbox", "sandbox", true)}
                {editButton}
                {held.kind !== "effect" && (
                  <button type="button" aria-expanded={giving} onClick={() => setGiving(!giving)}>
                    Give a result
                  </button>
                )}
                {held.reason === "stale" && button("Use the old result", "reuse")}
                {editsTheState && button("Apply the edits", "retry")}
                {!held.isSettled && button(APPROVAL[held.reason] ?? "Run it once", "approve")}
              </>
            )}
          </span>
        )}
      </div>
      {held.sequel && (
        <p>
          {held.isSettled && !paused ? "It has been approved, and went on" : "It has gone on"} as{" "}
          <button type="button" class="link" disabled={!forkable} onClick={() => show(held.sequel ?? "")}>
            branch {nameIn(scene, held.sequel)}
          </button>
        </p>
      )}
      {count > 0 && offers && (
        <p class="split" role="status">
          <span class={problems.length ? "problem" : undefined}>
            {problems[0]?.text ?? (
              <>
                With your {counted(count, "edit")}
                {call && call !== held.call && !editsTheState ? ": " : "."}
                {call !== held.call && !editsTheState && <code class="edited">{call}</code>}
              </>
            )}
          </span>
          <button type="button" class="link" onClick={() => discard()}>
            Discard the edits
          </button>
        </p>
      )}
      {!paused && offers && head.hasFiles && (
        <p class="dim">
          {held.offersSandbox
            ? "The sandbox forks, and leaves your files as they are. The other buttons resume"
            : "Going on is a resume"}
          , which keeps the branch's files in your folder.
        </p>
      )}
      {needsPython && <pre>{held.ways}</pre>}
      {giving && <Give step={held.step} />}
      {!paused && forkable && <AlreadyRun effects={effects} />}
    </section>
  );
}
