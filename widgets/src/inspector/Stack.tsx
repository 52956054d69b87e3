import { useAnswer, useView } from "../link/context";
import { Await } from "../parts/Await";
import { FoldedTree } from "./Tree";

const fileName = (path: string) =>
  /ipykernel_\d+|^<ipython-input/.test(path) ? "in a cell" : path.split(/[\\/]/).at(-1);

export function Stack() {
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
