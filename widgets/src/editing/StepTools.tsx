import { useView } from "../link/context";
import { lazyView } from "../link/lazy";
import type { StepDetail } from "../link/messages";
import { counted } from "../parts/format";
import { playground } from "../playground/part";
import { useDrafts } from "./drafts";

const Bench = lazyView(playground, "Bench");
const TOOLS = {
  try: ["Playground", "Change the model and its parameters, and send this one call again"],
  sweep: ["Sweep", "Fork this step many times, and count how often the run is good"],
  blame: ["Blame", "Find the step after which the run no longer recovers"],
} as const;

/** What can be started from a step. None of these buttons starts it: each first shows what it would cost. */
export function StepTools({ detail }: { detail: StepDetail }) {
  const { client, forkable } = useView();
  const { count, tool, setTool, discard } = useDrafts(detail.index);
  const kinds = [
    ...(detail.conversation ? (["try"] as const) : []),
    ...(forkable ? (["sweep", "blame"] as const) : []),
  ];
  if (client.readOnly || !kinds.length || detail.look === "held" || detail.look === "running") return null;
  const open = kinds.find((kind) => kind === tool);
  function choose(kind: string, bar: Element | null) {
    setTool(kind === open && !isPinned(bar) ? "" : kind);
    requestAnimationFrame(() => toTheTop(bar));
  }
  return (
    <>
      <div class="tools-place" />
      <div class="step-tools">
        {kinds.map((kind) => (
          <button
            key={kind}
            type="button"
            title={TOOLS[kind][1]}
            aria-expanded={kind === open}
            onClick={(event) => choose(kind, event.currentTarget.parentElement)}
          >
            {TOOLS[kind][0]}
          </button>
        ))}
        {count > 0 && (
          <>
            <span class="look edited">{counted(count, "edit")}</span>
            <button type="button" class="link" onClick={() => discard()}>
              Discard
            </button>
          </>
        )}
      </div>
      {open && <Bench key={open} kind={open} index={detail.index} />}
    </>
  );
}

const top = (element?: Element | null) => element?.getBoundingClientRect().top ?? 0;

/** The bar stays at the panel's lower edge while its own place is further down. */
const isPinned = (bar: Element | null) => top(bar?.previousElementSibling) > top(bar) + 1;

function toTheTop(bar: Element | null) {
  const panel = bar?.closest(".panel");
  panel?.scrollBy(0, top(bar?.previousElementSibling) - top(panel));
}
