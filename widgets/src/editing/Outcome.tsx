import { ResultLine } from "../inspector/Result";
import { useAnswer, useView } from "../link/context";
import { Changes } from "../parts/Changes";
import { Code } from "../parts/Code";
import { counted, runName } from "../parts/format";
import { useDrafts } from "./drafts";
import { HeldCall } from "./HeldCall";
import { Press } from "./Press";

/** The button that was pressed may be a screen further down. */
const reveal = (box: HTMLElement | null) => box?.scrollIntoView({ block: "nearest" });

export function Refusal() {
  const { select } = useView();
  const { refusal, discard, setRefusal } = useDrafts();
  if (!refusal) return null;
  const { text, step, anyway } = refusal;
  function goTo(index: number) {
    select(index);
    setRefusal(null);
  }
  return (
    <div class="notice bad split" role="alert" ref={reveal} key={text}>
      <span class="grow">Nothing has run. {text}</span>
      <span class="actions">
        {step != null && (
          <>
            <button type="button" onClick={() => goTo(step)}>
              Go to step {step}
            </button>
            <button type="button" onClick={() => discard(step)}>
              Discard them
            </button>
          </>
        )}
        {anyway && <Press onPress={anyway}>Run it anyway</Press>}
      </span>
    </div>
  );
}

function Origin({ onCompare }: { onCompare?(): void }) {
  const { client, forkable, head, scene } = useView();
  const { origin } = head;
  const isLong = head.hasRecipe && !scene.code && !client.readOnly;
  const asked = useAnswer("recipe", isLong ? {} : null);
  const code = scene.code || (isLong && !asked.stale && asked.value);
  const edits = head.edits.map((edit) => ({ change: "changed", ...edit, target: edit.kind, words: null }));
  if (!origin && !code) return null;
  return (
    <div class="notice">
      <div class="split">
        {origin && (
          <span>
            Forked from {runName(origin)}
            {origin.step != null && ` at step ${origin.step}`}
            {origin.approvals > 0 && `, with ${counted(origin.approvals, "approval")}`}
          </span>
        )}
        <Changes label="Edits of this run" changes={code ? [] : edits} />
        {origin && onCompare && forkable && (
          <button type="button" class="link" onClick={onCompare}>
            Compare
          </button>
        )}
      </div>
      {code && <Code code={code} />}
    </div>
  );
}

/** How the run in view came about and how it ended, with the ways to go on. */
export function Outcome({ onCompare }: { onCompare?(): void }) {
  const { client, forkable, head, scene } = useView();
  const { act } = useDrafts();
  // A warning is printed too, and has its own place here.
  const printed = (scene.printed ?? "")
    .trimEnd()
    .split("\n")
    .filter((line) => !head.warnings.some((warning) => line.endsWith(warning)));
  const stopped = head.status === "error" || head.status === "interrupted";
  return (
    <div class="outcome">
      {scene.busy && (
        <div class="notice busy split" role="status">
          <span>Running in the kernel.</span>
          <button
            type="button"
            title="Interrupting the kernel does the same"
            onClick={() => client.ask("", "stop", {})}
          >
            Stop
          </button>
        </div>
      )}
      <Refusal />
      {scene.problem && (
        <p class="notice bad" role="alert">
          {scene.problem}
        </p>
      )}
      <Origin onCompare={onCompare} />
      {head.held && <HeldCall key={`${head.id} ${head.held.step}`} held={head.held} />}
      {head.divergence && <pre class="notice warn">{head.divergence}</pre>}
      {stopped && (
        <div class="notice bad split">
          <span>{head.error ?? "The run was interrupted."}</span>
          {forkable && head.count > 0 && (
            <Press onPress={() => act("retry")}>Go on from where it stopped</Press>
          )}
        </div>
      )}
      {head.warnings.length > 0 && <p class="notice warn">{head.warnings.join("\n")}</p>}
      <ResultLine key={head.id} />
      {printed.some(Boolean) && (
        <details class="notice">
          <summary>Printed {counted(printed.length, "line")}</summary>
          <pre>{printed.join("\n")}</pre>
        </details>
      )}
    </div>
  );
}
