import { useView } from "../link/context";
import { counted } from "../parts/format";
import { Icon } from "../parts/Icon";
import { useDrafts } from "./drafts";

export function ForkButton() {
  const { head, step } = useView();
  const { drafts, busy, act } = useDrafts();
  const edits = drafts.length ? counted(drafts.length, "edit") : "no edit";
  return (
    <button
      type="button"
      class="primary"
      disabled={busy || head.status === "paused"}
      title={`Run again from step ${step}, with ${edits}. Model calls from there on are live.`}
      onClick={() => act("fork")}
    >
      <Icon name="fork" />
      Fork
    </button>
  );
}
