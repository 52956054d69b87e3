import type { ComponentChildren } from "preact";
import type { Asked } from "../link/context";

/** Draws an answer. One that is late is dimmed and says so, after a delay that the style sheet sets. */
export function Await<T>({ asked, children }: { asked: Asked<T>; children(value: T): ComponentChildren }) {
  return (
    <div class="await" aria-busy={asked.stale}>
      {asked.stale && <p class="waiting">Waiting for the kernel…</p>}
      {asked.error ? <p class="empty">{asked.error}</p> : asked.value !== undefined && children(asked.value)}
    </div>
  );
}
