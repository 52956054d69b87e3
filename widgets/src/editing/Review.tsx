import { useAnswer, useView } from "../link/context";
import { Changes } from "../parts/Changes";
import { Code } from "../parts/Code";
import { capitalised, visible } from "../parts/format";
import { useSettled } from "../parts/settled";
import { type Subject, useDrafts } from "./drafts";

/** What the kernel says of a step's drafts. While the user types, it is what it said last. */
export function useReview(at: number, wanted = true) {
  const { scene } = useView();
  const now = JSON.stringify(useDrafts(at).typed);
  const settled = JSON.parse(useSettled(now, 200));
  const args = settled.index === at ? settled : JSON.parse(now);
  return useAnswer("check", wanted ? args : null, String(scene.serial));
}

/** What a fork with the step's drafts would change, with its Python. `open` is the draft in the editor. */
export function Review({ open }: { open: Subject | null }) {
  const check = useReview(useView().step);
  const { changes = [], problems = [], code = "" } = check.value ?? {};
  return (
    <div class="review">
      {check.error && <p class="problem">{check.error}</p>}
      {problems.map(({ target, path, text }, at) => (
        <p key={at} class="problem" role="alert">
          {target && (target !== open?.target || path !== open.path) && (
            <b>{`${capitalised(target)} ${visible(path)}`.trim()}: </b>
          )}
          {text}
        </p>
      ))}
      <Changes label="Edits" changes={changes} />
      {code && <Code code={code} />}
    </div>
  );
}
