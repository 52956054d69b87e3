import { useView } from "../link/context";
import { counted } from "../parts/format";
import { Icon } from "../parts/Icon";
import { useDrafts } from "./drafts";
import { Press } from "./Press";

export function ForkButton() {
  const { head, step } = useView();
  const { count, sandbox, act } = useDrafts();
  const edits = count ? counted(count, "edit") : "no edit";
  const tools = sandbox ? " and the tools in the sandbox" : "";
  return (
    <Press
      class={count ? "primary marked" : "primary"}
      disabled={head.status === "paused" && !head.held?.isSettled}
      title={`Run again from step ${step}, with ${edits}${tools}. Model calls from there on are live.`}
      onPress={() => act("fork")}
    >
      <Icon name="fork" />
      Fork
    </Press>
  );
}
