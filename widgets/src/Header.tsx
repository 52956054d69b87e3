import type { ComponentChildren } from "preact";
import { useView } from "./link/context";
import { counted, dollars, seconds, shortId } from "./parts/format";
import { Icon } from "./parts/Icon";

export function Header({ children }: { children?: ComponentChildren }) {
  const { head, scene, show } = useView();
  const { home } = scene;
  const facts = [
    counted(head.recorded, "step"),
    seconds(head.duration),
    head.tokens > 0 && counted(head.tokens, "token"),
    head.cost != null && `${head.unpriced ? "at least " : ""}${dollars(head.cost)}`,
  ];
  return (
    <header>
      {home && (
        <button type="button" class="quiet" disabled={scene.busy} onClick={() => show(home.id)}>
          <Icon name="back" />
          {home.name ?? scene.label}
        </button>
      )}
      <strong title={head.id}>{head.name ?? `${head.parent ? "branch" : "run"} ${shortId(head.id)}`}</strong>
      <span class={`status ${head.status}`}>{head.status}</span>
      <span class="facts">{facts.filter(Boolean).join(" · ")}</span>
      {children}
    </header>
  );
}
