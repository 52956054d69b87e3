import { useState } from "preact/hooks";
import { useDrafts } from "../editing/drafts";
import { Press } from "../editing/Press";
import { Review } from "../editing/Review";
import { useAnswer, useView } from "../link/context";
import type { CheckKind, Estimate, TrialChoice, TrialKind } from "../link/messages";
import { Code } from "../parts/Code";
import { counted, dollars } from "../parts/format";
import { useSettled } from "../parts/settled";
import { Fields } from "./Fields";
import { Rewriting } from "./Rewriting";
import { Trials } from "./Trials";

const CHECKS: Record<CheckKind, string> = {
  has: "has in its result",
  lacks: "lacks in its result",
  calls: "calls the tool",
  avoids: "never calls the tool",
  function: "passes the function",
  ok: "ends with no error",
};
const COUNTS = { try: "Tries", sweep: "Forks of each", blame: "Forks at most" };
const STARTS = { try: "Try", sweep: "Start the sweep", blame: "Start the blame" };

/** The choices outlast a scrub, so that another step is tried in the same way. */
const remembered: Record<TrialKind, TrialChoice> = {
  try: { kind: "try", n: 3 },
  sweep: { kind: "sweep", n: 5, check: "has", text: "" },
  blame: { kind: "blame", n: 20, check: "has", text: "" },
};

interface CountProps {
  label: string;
  value?: number | null;
  placeholder?: number;
  set(value: number | null): void;
}

function Count({ label, value, placeholder, set }: CountProps) {
  return (
    <label>
      {label}
      <input
        type="number"
        min={1}
        defaultValue={value ?? ""}
        placeholder={String(placeholder ?? "")}
        onInput={({ currentTarget: { valueAsNumber } }) =>
          set(valueAsNumber >= 1 ? Math.floor(valueAsNumber) : null)
        }
      />
    </label>
  );
}

function price({ calls, cost, maxCalls, maxCost }: Estimate, kind: TrialKind): string {
  const money = cost == null ? "at a price that is not known" : `about ${dollars(cost)}`;
  if (kind === "try") return `${counted(calls, "model call")}, ${money}. No tool runs.`;
  const caps = counted(maxCalls, "call") + (maxCost ? ` or ${dollars(maxCost)}` : "");
  return `About ${counted(calls, "model call")}, ${money}. It stops at ${caps}. No unsafe tool runs.`;
}

/** It is a long way up in the conversation, and folded there. */
function SystemPrompt({ index }: { index: number }) {
  const [open, setOpen] = useState(false);
  const isEdited = useDrafts(index).prompt.messages.some((each) => each.at === 0);
  if (useAnswer("step", { index }).value?.conversation?.first.role !== "system") return null;
  return (
    <details open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>System prompt {isEdited && <span class="look edited">edited</span>}</summary>
      {open && <Rewriting index={index} at={0} author="system" focused={false} setOpen={setOpen} />}
    </details>
  );
}

/** A try, a sweep or a blame: its choices, its price, and what has come of it. */
export function Bench({ kind, index }: { kind: TrialKind; index: number }) {
  const { scene } = useView();
  const { typed, count, startTrial } = useDrafts(index);
  const [choice, setChoice] = useState(remembered[kind]);
  function choose(change: Partial<TrialChoice>) {
    remembered[kind] = { ...choice, ...change };
    setChoice(remembered[kind]);
  }
  const settings = useAnswer("call_settings", kind === "try" ? { index } : null).value;
  const now = JSON.stringify({ ...typed, choice });
  const settled = useSettled(now, 200);
  const asked = useAnswer("estimate", JSON.parse(settled), String(scene.serial));
  const estimate = asked.value;
  // What starts is what was priced.
  const isPriced = estimate && !asked.stale && settled === now;
  const isUnsaid = kind !== "try" && choice.check !== "ok" && !choice.text;
  return (
    <section class="bench" aria-label={kind === "try" ? "Playground" : kind === "sweep" ? "Sweep" : "Blame"}>
      {kind === "try" && <SystemPrompt index={index} />}
      {settings && <Fields index={index} settings={settings} />}
      {kind !== "try" && (
        <fieldset class="fields">
          <p class="dim">
            {kind === "blame"
              ? "Forks the run at the model calls of this step's role, to find the one after which it no longer recovers."
              : count
                ? `Forks step ${index} with your edits and without, and counts the good runs.`
                : `Forks step ${index} as it is, and counts the good runs. Edit something to compare it with.`}
          </p>
          <label class="wide">
            A good run
            <select
              value={choice.check}
              onChange={(event) => choose({ check: event.currentTarget.value as CheckKind })}
            >
              {Object.entries(CHECKS).map(([check, words]) => (
                <option key={check} value={check}>
                  {words}
                </option>
              ))}
            </select>
          </label>
          {choice.check !== "ok" && (
            <label class="wide">
              {choice.check === "has" || choice.check === "lacks" ? "this text" : "of this name"}
              <input value={choice.text} onInput={(event) => choose({ text: event.currentTarget.value })} />
            </label>
          )}
          <Count label={COUNTS[kind]} value={choice.n} set={(n) => choose({ n: Math.min(n ?? 1, 1000) })} />
          <Count
            label="Calls at most"
            value={choice.maxCalls}
            placeholder={estimate?.maxCalls}
            set={(maxCalls) => choose({ maxCalls })}
          />
          {!!estimate?.unsafe.length && (
            <label class="yes-no">
              <input
                type="checkbox"
                checked={choice.stubbed}
                onChange={(event) => choose({ stubbed: event.currentTarget.checked })}
              />
              Answer a new call of {estimate.unsafe.slice(0, 5).join(", ")} with the recorded result, and do
              not hold it
            </label>
          )}
        </fieldset>
      )}
      <div class="launch">
        <Press class="primary" disabled={!isPriced} title={settings?.url} onPress={() => startTrial(choice)}>
          {STARTS[kind]}
        </Press>
        {kind === "try" && (
          <Count label={COUNTS.try} value={choice.n} set={(n) => choose({ n: Math.min(n ?? 1, 1000) })} />
        )}
        <span role="status" class={asked.error && !isUnsaid ? "problem" : "dim"}>
          {asked.error ?? (estimate && price(estimate, kind))}
        </span>
      </div>
      {(estimate || count > 0) && (
        <details open={kind !== "try"}>
          <summary>{count ? "The edits, and the Python" : "The Python"}</summary>
          {estimate && <Code code={estimate.code} />}
          {count > 0 && kind === "try" && <Review open={null} />}
        </details>
      )}
      <Trials kind={kind} index={index} />
    </section>
  );
}
