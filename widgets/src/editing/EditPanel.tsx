import { useState } from "preact/hooks";
import { useAnswer, useView } from "../link/context";
import type { Target } from "../link/messages";
import { Await } from "../parts/Await";
import { Changes } from "../parts/Changes";
import { Code } from "../parts/Code";
import { useSettled } from "../parts/settled";
import { Tabs } from "../parts/Tabs";
import { useDrafts } from "./drafts";
import { ForkButton } from "./ForkButton";
import { JsonEditor } from "./JsonEditor";

const TARGETS = ["State", "Input", "Output", "Options"];
const title = (target: string) => TARGETS.find((name) => name.toLowerCase() === target) ?? target;

export function EditPanel() {
  const { head, step, scene } = useView();
  const { drafts, subject, setSubject, type, discard, force, setForce, busy, act } = useDrafts();
  const { target, path } = subject;
  const [round, setRound] = useState(0);
  const document = useAnswer("document", { index: step, target, path });
  const typed = JSON.stringify([head.id, step, drafts]);
  const settled = useSettled(typed, 200) === typed;
  const [checked, setChecked] = useState(drafts);
  if (settled && JSON.stringify(checked) !== JSON.stringify(drafts)) setChecked(drafts);
  const check = useAnswer(
    "check",
    { index: step, drafts: drafts.length ? checked : [], force },
    String(scene.serial),
  );
  const { changes = [], problems = [], code = "" } = check.value ?? {};
  const draft = drafts.find((each) => each.target === target && each.path === path);
  const elsewhere = drafts.filter((each) => each.target === target && each.path).map((each) => each.path);
  const paths = [...new Set([path, ...elsewhere, ...(document.value?.folded ?? [])])].filter(Boolean);

  return (
    <div class="edit" role="tabpanel" aria-label="Edit">
      <div class="controls">
        <Tabs
          small
          label="What to edit"
          names={TARGETS}
          value={title(target)}
          set={(name) => setSubject({ target: name.toLowerCase() as Target, path: "" })}
          marked={drafts.map((each) => title(each.target))}
        />
        {paths.length > 0 && (
          <select
            aria-label="Part"
            value={path}
            onChange={(event) => setSubject({ target, path: event.currentTarget.value })}
          >
            <option value="">All of it</option>
            {paths.map((each) => (
              <option key={each} value={each}>
                {each}
              </option>
            ))}
          </select>
        )}
        <label title="Permit a new key, or a value of another type (force=True)">
          <input
            type="checkbox"
            checked={force}
            onChange={(event) => setForce(event.currentTarget.checked)}
          />
          New keys and types
        </label>
      </div>
      <Await asked={document}>
        {({ text }) =>
          !document.stale && (
            <JsonEditor
              key={[head.id, step, target, path, round].join(" ")}
              text={draft?.text ?? text}
              label={`${title(target)} as JSON`}
              onChange={(now) => type(target, path, now === text ? null : now)}
            />
          )
        }
      </Await>
      <div class="review">
        {check.error && <p class="problem">{check.error}</p>}
        {problems.map((problem, at) => (
          <p key={at} class="problem" role="alert">
            {problem.target && (problem.target !== target || problem.path !== path) && (
              <b>{`${title(problem.target)} ${problem.path}`.trim()}: </b>
            )}
            {problem.text}
          </p>
        ))}
        <Changes label="Edits" changes={changes} />
        {code && <Code code={code} />}
      </div>
      <div class="actions">
        <button
          type="button"
          disabled={!drafts.length}
          onClick={() => {
            discard();
            setRound(round + 1);
          }}
        >
          Discard
        </button>
        {head.status !== "paused" && (
          <button
            type="button"
            disabled={busy}
            title="The same as a fork, but the notebook keeps the new run's variables"
            onClick={() => act("resume")}
          >
            Resume
          </button>
        )}
        <ForkButton />
      </div>
    </div>
  );
}
