import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useAnswer, useView } from "../link/context";
import type { Axis, Filter, Span } from "../link/messages";
import { Await } from "../parts/Await";
import { clock, seconds, whole } from "../parts/format";
import { Tabs } from "../parts/Tabs";
import { Legend } from "./Legend";
import { Track } from "./Track";

export function Lanes({ filter }: { filter: Filter | null }) {
  const { head, step } = useView();
  const [axis, setAxis] = useState<Axis>("steps");
  const [window, setWindow] = useState<Span | null>(null);
  const asked = useAnswer("marks", { filter, axis, window });
  const selected = useAnswer("step", axis === "time" ? { index: step } : null).value;
  const time = (value: number, width: number) =>
    head.epoch != null && width > 10 ? clock(head.epoch + value) : seconds(value);
  // Fewer bars need fewer rows, but the search box below must not move while it is typed in.
  const box = useRef<HTMLDivElement>(null);
  const height = useRef(0);
  useLayoutEffect(() => {
    if (!filter) height.current = box.current?.offsetHeight ?? 0;
  }, [asked.value]);
  return (
    <div ref={box} style={{ minHeight: filter ? `${height.current}px` : 0 }}>
      <Await asked={asked}>
        {(marks) => (
          <Track
            marks={marks}
            window={window}
            setWindow={setWindow}
            playhead={marks.marks.length > 30}
            {...(marks.axis === "time"
              ? { extent: head.span, least: 1e-4, at: selected?.start ?? null, tick: time, isTime: true }
              : { extent: head.count, least: 1, at: step + 0.5, tick: whole })}
          >
            <Legend />
            <Tabs
              small
              label="Axis"
              names={["Order", "Time"]}
              value={axis === "time" ? "Time" : "Order"}
              set={(name) => {
                setWindow(null);
                setAxis(name === "Time" ? "time" : "steps");
              }}
            />
          </Track>
        )}
      </Await>
    </div>
  );
}
