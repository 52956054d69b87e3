import { useState } from "preact/hooks";
import { useAnswer, useView } from "../link/context";
import { Await } from "../parts/Await";
import { Value } from "./Value";

/** What the run has returned, in full. */
export function Result() {
  return (
    <Await asked={useAnswer("value", { index: 0, root: "result" })}>
      {(node) => <Value title="Result" index={0} root="result" node={node} prose full />}
    </Await>
  );
}

/** Its start as one line, which opens. */
export function ResultLine() {
  const { head } = useView();
  const [open, setOpen] = useState(false);
  if (!head.result) return null;
  return (
    <details class="notice result" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>Result {!open && <code>{head.result}</code>}</summary>
      {open && <Result />}
    </details>
  );
}
