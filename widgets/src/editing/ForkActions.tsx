import { useView } from "../link/context";
import { useDrafts } from "./drafts";
import { ForkButton } from "./ForkButton";
import { Press } from "./Press";

function SandboxChoice() {
  const { head } = useView();
  const { sandbox, setSandbox } = useDrafts();
  const tools = head.tools.join(", ");
  const meaning = `Runs ${tools} with no approval, where they can change only variables and --files (sandbox=)`;
  return (
    <label class="sandbox" title={head.sandboxed ? `${meaning}. Branches inherit this.` : meaning}>
      <input
        type="checkbox"
        checked={sandbox || head.sandboxed}
        disabled={head.sandboxed}
        onChange={(event) => setSandbox(event.currentTarget.checked)}
      />
      <span>Sandbox {head.tools.length > 2 ? "the tools" : head.tools.join(" and ")}</span>
    </label>
  );
}

/** The buttons under an editor. They apply all drafts of the step, whichever tab those were typed in. */
export function ForkActions() {
  const { head } = useView();
  const { count, discard, act } = useDrafts();
  const kept = head.hasFiles ? "variables, and your folder keeps its files" : "variables";
  return (
    <div class="actions">
      {head.tools.length > 0 && <SandboxChoice />}
      <button type="button" disabled={!count} onClick={() => discard()}>
        Discard
      </button>
      {head.status !== "paused" && (
        <Press
          title={`The same as a fork, but the notebook keeps the new run's ${kept}`}
          onPress={() => act("resume")}
        >
          Resume
        </Press>
      )}
      <ForkButton />
    </div>
  );
}
