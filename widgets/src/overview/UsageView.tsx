import { useState } from "preact/hooks";
import { useAnswer, useView } from "../link/context";
import type { NameTotal, UsageReport } from "../link/messages";
import { Await } from "../parts/Await";
import { compact, dollars, kindClass, seconds, whole } from "../parts/format";
import { Tabs } from "../parts/Tabs";
import { roundGap, ticks } from "./ticks";

/** None is the colour of a model or a tool. */
const HUES = ["#9a63e0", "#e09112", "#1d9fb8", "#d160a5", "#8a9a2b", "#7d8594"];
const hue = (agent: number) => ({ "--hue": HUES[Math.min(agent, HUES.length - 1)] });

type Point = [step: number, value: number];

interface PlotProps {
  title: string;
  /** One line, or one for each agent. */
  lines: Point[][];
  format(value: number): string;
  tick(value: number): string;
}

function Plot({ title, lines, format, tick }: PlotProps) {
  const { head, step, select } = useView();
  const points = lines.flat().toSorted(([a], [b]) => a - b);
  const most = Math.max(...points.map(([, value]) => value), 0);
  if (!most) return <p class="plot dim">{title}: not known for this run.</p>;
  const gap = roundGap(most / 3);
  const levels = Array.from({ length: Math.ceil(most / gap) + 1 }, (_, at) => at * gap);
  const x = (index: number) => (100 * (index + 0.5)) / head.count;
  const y = (value: number) => 100 - (100 * value) / (levels.at(-1) ?? most);
  const [when, now] = points.findLast(([index]) => index <= step) ?? [step, 0];
  const stairs = points.map(([index, value]) => `H${x(index)}V${y(value)}`).join("");
  function pick(event: MouseEvent) {
    const box = (event.currentTarget as Element).getBoundingClientRect();
    const wanted = (head.count * (event.clientX - box.left)) / box.width;
    select((points.findLast(([index]) => index <= wanted) ?? points[0])?.[0] ?? 0);
  }
  return (
    <figure class="plot k-model">
      <figcaption>
        {title} <b>{format(now)}</b> <span class="dim">at step {when}</span>
      </figcaption>
      <div class="axes">
        {levels.map((level) => (
          <span key={level} class="level" style={{ top: `${y(level)}%` }}>
            <span>{tick(level)}</span>
          </span>
        ))}
        {ticks([0, head.count], 1).map((index) => (
          <span key={index} class="place" style={{ left: `${x(index)}%` }}>
            {index ? whole(index) : "step 0"}
          </span>
        ))}
        <svg viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true" onClick={pick}>
          {lines.length > 1 ? (
            lines.map((line, agent) => (
              <g key={agent} style={hue(agent)}>
                <path
                  class="line thin"
                  d={line.map(([at, value], n) => `${n ? "L" : "M"}${x(at)} ${y(value)}`).join("")}
                />
                <path class="line dots" d={line.map(([at, value]) => `M${x(at)} ${y(value)}h0`).join("")} />
              </g>
            ))
          ) : (
            <>
              <path class="area" d={`M0 100${stairs}H100V100z`} />
              <path class="line" d={`M0 100${stairs}H100`} />
            </>
          )}
          <path class="now" d={`M${x(step)} 0V100`} />
        </svg>
      </div>
    </figure>
  );
}

function Amounts({ of: { calls, time, tokens, outputTokens = 0, cost, unpriced } }: { of: NameTotal }) {
  return (
    <>
      <td>{whole(calls)}</td>
      <td>{seconds(time)}</td>
      <td>{tokens ? whole(tokens - outputTokens) : ""}</td>
      <td>{tokens ? whole(outputTokens) : ""}</td>
      <td title={unpriced ? `${whole(unpriced)} of the calls have no full price` : undefined}>
        {cost != null && unpriced ? "≥ " : ""}
        {cost == null && unpriced ? "?" : dollars(cost)}
      </td>
    </>
  );
}

function Totals({ names, agents, total }: UsageReport) {
  const { select } = useView();
  const [chosen, choose] = useState("By agent");
  const byAgent = agents.length > 1 && chosen === "By agent";
  const row = (each: NameTotal, kind: string, agent?: number) => (
    <tr class={kind}>
      <td>
        <button type="button" class="link" title="Go to the slowest" onClick={() => select(each.slowest)}>
          {agent == null ? (
            <i class={`swatch ${kindClass(each.kind)}`} />
          ) : (
            <i class="edge" style={hue(agent)} />
          )}
          <span>{each.name}</span>
        </button>
      </td>
      <Amounts of={each} />
    </tr>
  );
  return (
    <div class="totals">
      <table aria-label={byAgent ? "Totals by agent" : "Totals by name"}>
        <thead>
          <tr>
            <th>
              {agents.length > 1 ? (
                <Tabs small label="Totals" names={["By agent", "By name"]} value={chosen} set={choose} />
              ) : (
                "Name"
              )}
            </th>
            <th>Steps</th>
            <th title="Without the time of the calls inside">Own time</th>
            <th>Tokens in</th>
            <th>Out</th>
            <th>Cost</th>
          </tr>
        </thead>
        <tbody>
          {byAgent ? agents.map((each, at) => row(each, "", at)) : names.map((each) => row(each, ""))}
        </tbody>
        <tfoot>
          <tr>
            <td>Total</td>
            <Amounts of={total} />
          </tr>
        </tfoot>
      </table>
    </div>
  );
}

export function UsageView() {
  return (
    <Await asked={useAnswer("usage", {})}>
      {(report) => (
        <div class="usage">
          <div>
            <Plot
              title="Context tokens"
              lines={report.agents.map((_, agent) =>
                report.calls.filter((call) => call[3] === agent).map(([at, context]): Point => [at, context]),
              )}
              format={whole}
              tick={compact}
            />
            <Plot
              title="Cost so far"
              lines={[report.calls.map(([at, , spent]) => [at, spent])]}
              format={dollars}
              tick={dollars}
            />
          </div>
          <Totals {...report} />
        </div>
      )}
    </Await>
  );
}
