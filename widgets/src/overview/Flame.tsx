import { useRef, useState } from "preact/hooks";
import { useAnswer, useView } from "../link/context";
import type { Measure, Span } from "../link/messages";
import { Await } from "../parts/Await";
import { dollars, seconds, whole } from "../parts/format";
import { Tabs } from "../parts/Tabs";
import { Legend } from "./Legend";
import { Track } from "./Track";

const MEASURES = {
  seconds: { least: 1e-4, tick: seconds },
  steps: { least: 1, tick: whole },
  tokens: { least: 1, tick: whole },
  usd: { least: 1e-7, tick: dollars },
};

export function Flame() {
  const { step } = useView();
  const [by, setBy] = useState("Time");
  const [window, setWindow] = useState<Span | null>(null);
  const asked = useAnswer("flame", { by: by.toLowerCase() as Measure, window });
  const extent = useRef(1);
  if (!window && asked.value && !asked.stale) extent.current = asked.value.window[1];
  return (
    <Await asked={asked}>
      {(marks) => (
        <>
          <Track
            marks={marks}
            window={window}
            setWindow={setWindow}
            extent={extent.current}
            at={marks.marks.find(([index]) => index === step)?.[2] ?? null}
            {...MEASURES[marks.unit ?? "steps"]}
          >
            <Legend />
            <Tabs
              small
              label="Width by"
              names={["Time", "Tokens", "Cost"]}
              value={by}
              set={(name) => {
                setWindow(null);
                setBy(name);
              }}
            />
          </Track>
          {!window && !marks.marks.length && (
            <p class="empty">No step has a known {by === "Tokens" ? "token count" : by.toLowerCase()}.</p>
          )}
        </>
      )}
    </Await>
  );
}
