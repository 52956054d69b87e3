import { useLayoutEffect, useRef } from "preact/hooks";
import { useAbout } from "../about";
import { useDrafts } from "../editing/drafts";
import { EditPanel } from "../editing/EditPanel";
import { useAnswer, useSought, useView } from "../link/context";
import { lazyView, part } from "../link/lazy";
import { Await } from "../parts/Await";
import { Look } from "../parts/RowLine";
import { Tabs } from "../parts/Tabs";
import { Call } from "./Call";
import { Matches } from "./Matches";

const FilesPanel = lazyView(
  part(() => import("../lazy/files-panel")),
  "FilesPanel",
);
const panels = part(() => import("../lazy/panels"));
const RunPanel = lazyView(panels, "RunPanel");
const Stack = lazyView(panels, "Stack");
const StatePanel = lazyView(panels, "StatePanel");

export function Inspector() {
  const { forkable, head, step } = useView();
  const { drafts, tab: chosen, setTab } = useDrafts();
  const tabs = [
    "Call",
    "State",
    ...(head.hasFiles ? ["Files"] : []),
    "Stack",
    ...(forkable ? ["Edit"] : []),
    "Run",
  ];
  const { check } = useAbout();
  const panel = useRef<HTMLDivElement>(null);
  const isScrolled = useRef(false); // to ask the panel would force a layout on every scrub
  const sought = useSought();
  const tab = tabs.includes(chosen) ? chosen : "Call";
  const asked = useAnswer("step", { index: step });
  const detail = asked.value;
  // Another step is read from its top.
  useLayoutEffect(() => {
    if (tab === "Call" && isScrolled.current) panel.current?.scrollTo(0, 0);
  }, [detail?.index]);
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
          names={tabs}
          value={tab}
          set={setTab}
          marked={[
            ...drafts.map((draft) => (draft.target === "files" ? "Files" : "Edit")),
            check?.total ? "Run" : "",
          ]}
        />
      </div>
      {tab === "Edit" ? (
        <EditPanel />
      ) : tab === "Files" ? (
        <FilesPanel />
      ) : (
        <div
          class="panel"
          role="tabpanel"
          aria-label={tab}
          // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it
          tabIndex={0}
          key={tab}
          ref={panel}
          onScroll={(event) => {
            isScrolled.current = event.currentTarget.scrollTop > 0;
          }}
        >
          {tab === "Call" && (
            <Await asked={asked}>{(found) => <Call key={found.index} detail={found} />}</Await>
          )}
          {tab === "State" && <StatePanel />}
          {tab === "Stack" && <Stack />}
          {tab === "Run" && <RunPanel />}
        </div>
      )}
      {tab === "Call" && sought && <Matches key={`${detail?.index} ${sought}`} panel={panel} />}
    </section>
  );
}
