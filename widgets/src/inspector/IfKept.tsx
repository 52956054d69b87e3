import { type ComponentChildren, createContext } from "preact";
import { useContext } from "preact/hooks";
import { useView } from "../link/context";

/** In an exported page, the steps whose variables and stack it has, in order. */
export const KeptStates = createContext<number[] | null>(null);

/** Draws a step's variables or stack, or else leads to the nearest steps that have them. */
export function IfKept({ what, children }: { what: string; children: ComponentChildren }) {
  const { step, select } = useView();
  const kept = useContext(KeptStates);
  if (!kept || kept.includes(step)) return <>{children}</>;
  const nearest = [kept.findLast((at) => at < step), kept.find((at) => at > step)].filter((at) => at != null);
  return (
    <p class="finding dim">
      This page has {what} of {nearest.length ? "some steps only. The nearest:" : "no step."}{" "}
      {nearest.map((at) => (
        <button key={at} type="button" class="link" onClick={() => select(at)}>
          step {at}
        </button>
      ))}
    </p>
  );
}
