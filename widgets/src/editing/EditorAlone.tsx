import { Header } from "../Header";
import { useView, ViewContext } from "../link/context";
import { EditPanel } from "./EditPanel";
import { Outcome, Refusal } from "./Outcome";

/** The editor stays on its own run and step, under the outcome of its last fork. */
export function EditorAlone({ at }: { at: number }) {
  const view = useView();
  const { home } = view.scene;
  return (
    <section class="alone" aria-label="State editor">
      <Header>
        <span class="dim">Editing step {at}</span>
      </Header>
      <Outcome />
      <ViewContext.Provider value={{ ...view, head: home ?? view.head, step: at }}>
        {home && <Refusal />}
        <EditPanel />
      </ViewContext.Provider>
    </section>
  );
}
