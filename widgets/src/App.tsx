import { useState } from "preact/hooks";
import { DraftsProvider } from "./editing/drafts";
import { EditorAlone } from "./editing/EditorAlone";
import { PlaceProvider } from "./files/place";
import type { Client } from "./link/client";
import { type View, ViewContext } from "./link/context";
import { lazyView, part } from "./link/lazy";
import type { Mode, RunHeader, Scene } from "./link/messages";
import { Timeline } from "./Timeline";

const tables = part(() => import("./lazy/runs"));
const TABLES = { runs: lazyView(tables, "Runs"), retest: lazyView(tables, "Retest") };
export type Table = keyof typeof TABLES;

interface Props {
  client: Client;
  scene: Scene;
  mode: Mode;
  /** What a widget in the mode "runs" lists. */
  table?: Table;
  step: number;
  select(step: number): void;
}

const NO_RUN = { id: "", version: 0, count: 0 } as RunHeader;

/** To the notebook, a letter is a command such as "cut this cell", and Ctrl+Enter runs the agent again. */
function keepKeys(event: KeyboardEvent) {
  if (!((event.ctrlKey || event.metaKey) && event.key === "s")) event.stopPropagation();
}

export function App({ client, scene, mode, table, step, select }: Props) {
  const head = scene.head ?? NO_RUN;
  const [pinnedIn, pin] = useState("");
  const [failure, fail] = useState("");
  const last = Math.max(head.count - 1, 0);
  const following = head.status === "running" && pinnedIn !== head.id;
  const view: View = {
    client,
    scene,
    head,
    forkable: !client.readOnly && !head.origins?.includes("imported"),
    step: following ? last : Math.min(step, last),
    select(wanted) {
      const index = Math.max(0, Math.min(wanted, last));
      pin(index === last ? "" : head.id);
      select(index);
    },
    show(run, index) {
      fail("");
      client.ask(run, "show", { index: index ?? null }).catch((error: Error) => fail(error.message));
    },
  };
  const List = table && TABLES[table];
  const run = (
    <PlaceProvider>
      {mode === "editor" ? <EditorAlone at={step} /> : scene.head && <Timeline />}
    </PlaceProvider>
  );
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: it only keeps keys in
    <div class="avcr tex2jax_ignore mathjax_ignore" onKeyDown={keepKeys}>
      <ViewContext.Provider value={view}>
        <DraftsProvider>
          {failure && (
            <p class="notice bad" role="alert">
              {failure}
            </p>
          )}
          {List ? <List>{!failure && run}</List> : run}
        </DraftsProvider>
      </ViewContext.Provider>
    </div>
  );
}
