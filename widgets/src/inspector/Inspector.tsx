import { useDrafts } from "../editing/drafts";
import { EditPanel } from "../editing/EditPanel";
import { useAnswer, useView } from "../link/context";
import { Await } from "../parts/Await";
import { Look } from "../parts/RowLine";
import { Tabs } from "../parts/Tabs";
import { Call } from "./Call";
import { Stack } from "./Stack";
import { StatePanel } from "./StatePanel";

const TABS = ["Call", "State", "Stack", "Edit"];

export function Inspector() {
  const { forkable, step } = useView();
  const { drafts, tab, setTab } = useDrafts();
  const asked = useAnswer("step", { index: step });
  const detail = asked.value;
  return (
    <section class="inspector" aria-label="Inspector" data-step={detail?.index}>
      <div class="title">
        <span class="dim">Step {asked.stale ? step : (detail?.index ?? step)}</span>
        {detail?.index === step && (
          <>
            <b>{detail.name}</b>
            <Look look={detail.look} />
          </>
        )}
        <Tabs
          label="Inspect"
          names={forkable ? TABS : TABS.slice(0, -1)}
          value={tab}
          set={setTab}
          marked={drafts.length ? ["Edit"] : []}
        />
      </div>
      {tab === "Edit" ? (
        <EditPanel />
      ) : (
        // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it
        <div class="panel" role="tabpanel" aria-label={tab} tabIndex={0} key={tab}>
          {tab === "Call" && (
            <Await asked={asked}>{(found) => <Call key={found.index} detail={found} />}</Await>
          )}
          {tab === "State" && <StatePanel />}
          {tab === "Stack" && <Stack />}
        </div>
      )}
    </section>
  );
}
