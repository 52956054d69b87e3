import { useAnswer, useView } from "../link/context";
import { Await } from "../parts/Await";
import { IfKept } from "./IfKept";
import { FoldedTree } from "./Tree";

const fileName = (path: string) =>
  /ipykernel_\d+|^<ipython-input/.test(path) ? "in a cell" : path.split(/[\\/]/).at(-1);

function Frames() {
  const { client, step } = useView();
  return (
    <Await asked={useAnswer("stack", { index: step })}>
      {(frames) =>
        frames.length ? (
          <ol class="stack" aria-label="Frames, innermost first">
            {frames.map((frame, at) => (
              <li key={at}>
                <b>{frame.function}</b>{" "}
                <span class="dim" title={frame.file}>
                  {fileName(frame.file)}, line {frame.line}
                </span>
                {frame.source && <pre>{frame.source}</pre>}
                {!client.readOnly && <FoldedTree index={step} root={`frame:${at}`} title="Variables" />}
              </li>
            ))}
          </ol>
        ) : (
          <p class="empty">No frames were recorded for this step.</p>
        )
      }
    </Await>
  );
}

export function Stack() {
  return (
    <IfKept what="the stack">
      <Frames />
    </IfKept>
  );
}
