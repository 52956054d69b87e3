// What stands beside a run's steps: notes, scores, and what check() has found.
import { useView } from "../link/context";
import type { Remark, ShownProblem } from "../link/messages";
import { Marked } from "../parts/Marked";

export function StepLink({ index }: { index: number }) {
  const { select } = useView();
  return (
    <button type="button" class="link" onClick={() => select(index)}>
      step {index}
    </button>
  );
}

/** With `linked`, each says which step it is about. */
export function Remarks({ remarks, linked }: { remarks: Remark[]; linked?: boolean }) {
  if (!remarks.length) return null;
  return (
    <ul class="remarks" aria-label="Notes and scores">
      {remarks.map(({ step, name, text, who, when }, at) => (
        <li key={at}>
          <span>
            {name != null && <b>{name} </b>}
            <Marked text={text} />
          </span>
          <small class="dim">
            {linked && step != null && <StepLink index={step} />} {who},{" "}
            {new Date(when * 1000).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" })}
          </small>
        </li>
      ))}
    </ul>
  );
}

export function Problems({ problems, linked }: { problems: ShownProblem[]; linked?: boolean }) {
  return (
    <>
      {problems.map(({ steps, message, fix }, at) => (
        <div key={at} class="notice warn finding">
          <p>{message}</p>
          <p class="dim">{fix}</p>
          {linked && steps.slice(0, 20).map((index) => <StepLink key={index} index={index} />)}
          {linked && steps.length > 20 && "…"}
        </div>
      ))}
    </>
  );
}
