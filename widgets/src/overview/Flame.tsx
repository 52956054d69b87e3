import { useRef, useState } from "preact/hooks";
import { useAnswer, useView } from "../link/context";
import type { Mark, Marks, Measure, NameTotal, Span, UsageReport } from "../link/messages";
import { Await } from "../parts/Await";
import { compact, counted, dollars, seconds, whole } from "../parts/format";
import { Tabs } from "../parts/Tabs";
import { Legend } from "./Legend";
import { Track } from "./Track";

const MEASURES = {
  seconds: { least: 1e-4, tick: seconds, amount: seconds, isTime: true },
  steps: { least: 1, tick: whole, amount: (count: number) => counted(count, "step") },
  tokens: { least: 1, tick: compact, amount: (count: number) => counted(count, "token") },
  usd: { least: 1e-7, tick: dollars, amount: dollars },
};
/** With more steps than this, the bars in order are too thin for their names. */
const CROWD = 600;
const UNITS = { time: "seconds", tokens: "tokens", cost: "usd" } as const;

/** All calls of one name as one bar, under the agent that made them. */
function byAgent({ agents, total }: UsageReport, by: Measure): Marks {
  const marks: Mark[] = [];
  function place(totals: NameTotal[], lane: number, from: number) {
    let start = from;
    for (const each of totals.toSorted((a, b) => (b[by] ?? 0) - (a[by] ?? 0))) {
      const end = start + (each[by] ?? 0);
      const name = lane ? `${each.name} × ${whole(each.calls)}` : each.name;
      if (end > start) marks.push([each.slowest, lane, start, end, each.kind, "live", 0, name, each.calls]);
      place(each.parts ?? [], lane + 1, start);
      start = end;
    }
  }
  place(agents, 0, 0);
  return { lanes: ["", ""], window: [0, total[by] || 1], merged: true, marks, unit: UNITS[by] };
}

/** Where the step's bar starts. A step that was merged is at the bar of the nearest step. */
function placeOf(step: number, marks: Mark[], isZoomed: boolean): number | null {
  const [nearest] = marks.toSorted(([a], [b]) => Math.abs(a - step) - Math.abs(b - step));
  return nearest && (nearest[0] === step || !isZoomed) ? nearest[2] : null;
}

export function Flame() {
  const { head, step } = useView();
  const [measure, setMeasure] = useState("Time");
  const [order, setOrder] = useState(head.count > CROWD ? "By agent" : "In order");
  const [window, setWindow] = useState<Span | null>(null);
  const by = measure.toLowerCase() as Measure;
  const summed = order === "By agent";
  const inOrder = useAnswer("flame", summed ? null : { by, window });
  const usage = useAnswer("usage", summed ? {} : null);
  const asked = summed ? { ...usage, value: usage.value && byAgent(usage.value, by) } : inOrder;
  // The controls stay while the other kind of answer is on its way.
  const known = useRef({ marks: asked.value, extent: 1 }).current;
  known.marks = asked.value ?? known.marks;
  if (!window && asked.value && !asked.stale) known.extent = asked.value.window[1];
  const unzoomed = (set: (name: string) => void) => (name: string) => {
    setWindow(null);
    set(name);
  };
  return (
    <Await asked={{ ...asked, value: known.marks }}>
      {(marks) => {
        const scale = MEASURES[marks.unit ?? "steps"];
        const isEmpty = !window && !marks.marks.length;
        return (
          <>
            <Track
              marks={marks}
              window={window}
              setWindow={setWindow}
              extent={known.extent}
              at={summed ? null : placeOf(step, marks.marks, window != null)}
              summed={summed}
              {...scale}
            >
              {!isEmpty && (
                <span
                  class="total"
                  title={summed && by === "time" ? "The calls' own times, added up" : undefined}
                >
                  Total <b>{scale.amount(known.extent)}</b>
                </span>
              )}
              <Legend />
              <Tabs
                small
                label="Order"
                names={["In order", "By agent"]}
                value={order}
                set={unzoomed(setOrder)}
              />
              <Tabs
                small
                label="Width by"
                names={["Time", "Tokens", "Cost"]}
                value={measure}
                set={unzoomed(setMeasure)}
              />
            </Track>
            {isEmpty && <p class="empty">No step has a known {by === "tokens" ? "token count" : by}.</p>}
          </>
        );
      }}
    </Await>
  );
}
