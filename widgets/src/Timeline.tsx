import { useState } from "preact/hooks";
import { AboutContext, useAboutAnswer } from "./about";
import { Outcome } from "./editing/Outcome";
import { Finder, useFilter } from "./Finder";
import { Header } from "./Header";
import { Inspector } from "./inspector/Inspector";
import { Sought, useView } from "./link/context";
import { lazyView, part } from "./link/lazy";
import { Lanes } from "./overview/Lanes";
import { Tabs } from "./parts/Tabs";
import { Scrubber } from "./Scrubber";
import { type Folds, StepList } from "./StepList";

const charts = part(() => import("./lazy/charts"));
const Flame = lazyView(charts, "Flame");
const GraphView = lazyView(charts, "GraphView");
const UsageView = lazyView(charts, "UsageView");
const Branches = lazyView(
  part(() => import("./lazy/branches-view")),
  "Branches",
);
const Transcript = lazyView(
  part(() => import("./lazy/transcript")),
  "Transcript",
);

const VIEWS = ["Lanes", "Conversation", "Flame", "Graph", "Usage", "Branches"];
const MOVES: Record<string, number> = {
  ArrowLeft: -1,
  ArrowRight: 1,
  ArrowUp: -1,
  ArrowDown: 1,
  PageUp: -10,
  PageDown: 10,
  Home: -1e9,
  End: 1e9,
};

export function Timeline() {
  const { client, forkable, head, step, select } = useView();
  const [view, setView] = useState("Lanes");
  const [playing, setPlaying] = useState(false);
  const finder = useFilter();
  const { filter } = finder;

  const about = useAboutAnswer();
  const [foldsByRun, setFolds] = useState<Record<string, Folds>>({});
  const folds = foldsByRun[head.id] ?? null;

  /** In order of time, or `asListed`. With a filter the two are the same. */
  async function move(by: number, asListed = false) {
    const asks = filter || (asListed && (folds || about.reordered));
    const next = asks
      ? await client.ask(head.id, "seek", { filter: filter ?? folds, index: step, by })
      : step + by;
    if (next != null) select(next);
    return next != null && next < head.count - 1;
  }

  function onKeyDown(event: KeyboardEvent) {
    const target = event.target as HTMLElement;
    const typing = target.closest("input:not([type=range]), select, textarea, .code-editor");
    if (typing || event.defaultPrevented || event.altKey || event.ctrlKey || event.metaKey) return;
    const root = event.currentTarget as HTMLElement;
    const sideways = event.key === "ArrowLeft" || event.key === "ArrowRight";
    const by = MOVES[event.key];
    if (event.key === "/") root.querySelector<HTMLElement>("[type=search]")?.focus();
    else if (event.key === "e") root.querySelector<HTMLElement>(".next-error")?.click();
    else if (event.key === " " && !target.closest("button, summary, .transcript")) setPlaying(!playing);
    else if (by && (sideways || !target.closest(".inspector, .branches, .transcript, [type=range]")))
      move(by, !sideways);
    else return;
    event.preventDefault();
  }

  return (
    <section class="timeline" aria-label="Timeline" tabIndex={-1} onKeyDown={onKeyDown}>
      <AboutContext.Provider value={about}>
        <Header>
          <Tabs label="View" names={forkable ? VIEWS : VIEWS.slice(0, -1)} value={view} set={setView} />
        </Header>
        <Outcome onCompare={() => setView("Branches")} />
        {view === "Branches" ? (
          <Branches onOpen={() => setView("Lanes")} />
        ) : head.count === 0 ? (
          <p class="empty">
            {head.status === "running"
              ? "Waiting for the first call…"
              : "This run made no call that was recorded."}
          </p>
        ) : view === "Conversation" ? (
          <Transcript key={`talk ${head.id}`} onOpen={() => setView("Lanes")} />
        ) : (
          <Sought.Provider value={filter?.text ?? ""}>
            <Scrubber playing={playing} setPlaying={setPlaying} move={move} />
            <div class="overview" key={head.id}>
              {view === "Lanes" && <Lanes filter={filter} />}
              {view === "Flame" && <Flame />}
              {view === "Graph" && <GraphView />}
              {view === "Usage" && <UsageView />}
            </div>
            <div class={head.hasFiles ? "panes with-files" : "panes"}>
              <div class="left">
                <Finder {...finder} />
                <StepList
                  key={head.id}
                  filter={filter}
                  searching={finder.searching}
                  folds={folds}
                  setFolds={(next) => setFolds({ ...foldsByRun, [head.id]: next })}
                />
              </div>
              <Inspector />
            </div>
          </Sought.Provider>
        )}
      </AboutContext.Provider>
    </section>
  );
}
