import { useState } from "preact/hooks";
import { useAnswer, useView } from "../link/context";
import { Await } from "../parts/Await";
import { Changes } from "../parts/Changes";
import { counted, whole } from "../parts/format";
import { IfKept } from "./IfKept";
import { FoldedTree, Tree } from "./Tree";

const MORE = 1000;

export function StatePanel() {
  const { client, head, step } = useView();
  const [typed, setTyped] = useState("");
  const previous = Math.max(step - 1, 0);
  const other = /^\d+$/.test(typed) ? Math.min(Number(typed), head.recorded) : previous;
  const [most, setMost] = useState(0);
  const asked = useAnswer("state", most ? { index: step, other, most } : { index: step, other });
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
              </h4>
            )}
            <Changes label="Changes of state" changes={changes} />
            {changed > changes.length &&
              (client.readOnly ? (
                <p class="dim">These are the first {whole(changes.length)}.</p>
              ) : (
                <button type="button" class="link" onClick={() => setMost(changes.length + MORE)}>
                  Show {changed - changes.length > MORE ? `${whole(MORE)} of the` : "the"}{" "}
                  {counted(changed - changes.length, "other change")}
                </button>
              ))}
            <h4>Variables</h4>
            <IfKept what="the variables">
              {root.size ? (
                <Tree index={step} root="state" node={root} changes={changes} />
              ) : (
                <p class="dim">None were recorded.</p>
              )}
            </IfKept>
            {!client.readOnly && <FoldedTree index={step} root="env" title="Environment" />}
          </>
        )}
      </Await>
    </>
  );
}
