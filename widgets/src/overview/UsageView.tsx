import { useAnswer, useView } from "../link/context";
import type { UsageReport } from "../link/messages";
import { Await } from "../parts/Await";
import { dollars, kindClass, seconds, whole } from "../parts/format";

interface PlotProps {
  title: string;
  points: [step: number, value: number][];
  format(value: number): string;
}

function Plot({ title, points, format }: PlotProps) {
  const { head, step, select } = useView();
  const most = Math.max(...points.map(([, value]) => value), 0);
  if (!most) return <p class="plot dim">{title}: not known for this run.</p>;
  const x = (index: number) => (100 * index) / head.count;
  const line = points.map(([index, value]) => `H${x(index)}V${100 - (96 * value) / most}`).join("");
  const now = points.findLast(([index]) => index <= step)?.[1] ?? 0;
  function pick(event: MouseEvent) {
    const box = (event.currentTarget as Element).getBoundingClientRect();
    const wanted = (head.count * (event.clientX - box.left)) / box.width;
    select((points.findLast(([index]) => index <= wanted) ?? points[0])?.[0] ?? 0);
  }
  return (
    <figure class="plot k-model">
      <figcaption>
        {title} <b>{format(now)}</b> <span class="dim">of {format(most)}</span>
      </figcaption>
      <svg viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true" onClick={pick}>
        <path class="area" d={`M0 100${line}H100V100z`} />
        <path class="line" d={`M0 100${line}H100`} />
        <path class="now" d={`M${x(step + 0.5)} 0V100`} />
      </svg>
    </figure>
  );
}

function Totals({ names }: Pick<UsageReport, "names">) {
  const { select } = useView();
  return (
    <div class="totals">
      <table aria-label="Totals by name">
        <thead>
          <tr>
            <th>Name</th>
            <th>Calls</th>
            <th title="Without the time of the calls inside">Own time</th>
            <th>Tokens</th>
            <th>Cost</th>
          </tr>
        </thead>
        <tbody>
          {names.map(({ name, kind, calls, time, tokens, cost, slowest }, at) => (
            <tr key={at}>
              <td>
                <button type="button" class="link" title="Go to the slowest" onClick={() => select(slowest)}>
                  <i class={`swatch ${kindClass(kind)}`} /> {name}
                </button>
              </td>
              <td>{whole(calls)}</td>
              <td>{seconds(time)}</td>
              <td>{tokens ? whole(tokens) : ""}</td>
              <td>{dollars(cost)}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export function UsageView() {
  return (
    <Await asked={useAnswer("usage", {})}>
      {({ calls, names }) => (
        <div class="usage">
          <div>
            <Plot
              title="Context tokens"
              points={calls.map(([at, context]) => [at, context])}
              format={whole}
            />
            <Plot title="Cost so far" points={calls.map(([at, , spent]) => [at, spent])} format={dollars} />
          </div>
          <Totals names={names} />
        </div>
      )}
    </Await>
  );
}
