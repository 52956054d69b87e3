import { useState } from "preact/hooks";
import { useAnswer, useView } from "../link/context";
import { Await } from "../parts/Await";
import { Changes } from "../parts/Changes";
import { counted } from "../parts/format";
import { FoldedTree, Tree } from "./Tree";

export function StatePanel() {
  const { client, head, step } = useView();
  const [typed, setTyped] = useState("");
  const previous = Math.max(step - 1, 0);
  const other = /^\d+$/.test(typed) ? Math.min(Number(typed), head.recorded) : previous;
  const asked = useAnswer("state", { index: step, other });
  return (
    <>
      <p class="caption">
        Just before step {step}, compared with step{" "}
        {client.readOnly ? (
          previous
        ) : (
          <input
            type="number"
            aria-label="Compare with"
            title={`Any step, or ${head.recorded} for the end of the run`}
            min={0}
            max={head.recorded}
            placeholder={String(previous)}
            value={typed}
            onInput={(event) => setTyped(event.currentTarget.value)}
          />
        )}
      </p>
      <Await asked={asked}>
        {({ root, between: [from, to], changed, changes }) => (
          <>
            {from < to && (
              <h4>
                {changed ? counted(changed, "change") : "No change"} from step {from} to{" "}
                {to === head.count ? "the end" : to}
                {changed > changes.length && `; the first ${changes.length}`}
              </h4>
            )}
            <Changes label="Changes of state" changes={changes} />
            <h4>Variables</h4>
            {root.size ? (
              <Tree index={step} root="state" node={root} changes={changes} />
            ) : (
              <p class="dim">None were recorded.</p>
            )}
            {!client.readOnly && <FoldedTree index={step} root="env" title="Environment" />}
          </>
        )}
      </Await>
    </>
  );
}
