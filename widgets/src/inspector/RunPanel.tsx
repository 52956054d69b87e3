import { useAbout } from "../about";
import { counted } from "../parts/format";
import { Problems, Remarks } from "./Beside";

/** What `check()` says of the run, and all its notes and scores. */
export function RunPanel() {
  const { check, remarks, olderRemarks } = useAbout();
  return (
    <>
      <h4>Will it replay?</h4>
      {!check ? (
        <p class="dim">Only a recording is checked, in the notebook that holds it.</p>
      ) : check.total ? (
        <p>
          <code>check()</code> has found {counted(check.total, "problem")}
          {check.total > check.problems.length && `. These are the first ${check.problems.length}`}.
        </p>
      ) : (
        <p>
          <span class="look ok">ok</span> Nothing was found that could make a replay wrong.
        </p>
      )}
      <Problems problems={check?.problems ?? []} linked />
      {!!check?.hints.length && <h4>Could be recorded more fully</h4>}
      <Problems problems={check?.hints ?? []} />
      <h4>Notes and scores</h4>
      {olderRemarks > 0 && (
        <p class="dim">
          <code>.notes</code> and <code>.scores</code> have {counted(olderRemarks, "older one")}.
        </p>
      )}
      <Remarks remarks={remarks} linked />
      {!remarks.length && (
        <p class="dim">
          None yet. <code>trace.note(text, step)</code> and <code>trace.score(name, value)</code> add them.
        </p>
      )}
    </>
  );
}
