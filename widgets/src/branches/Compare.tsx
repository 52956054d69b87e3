import "./branches.css";
import { useState } from "preact/hooks";
import { useAnswer, useView } from "../link/context";
import {
  PAIRS_PER_PAGE,
  type Relative,
  type RunComparison,
  type RunTotals,
  type StepPair,
} from "../link/messages";
import { Await } from "../parts/Await";
import { Changes } from "../parts/Changes";
import { counted, dollars, runName, seconds, whole } from "../parts/format";
import { Rich } from "../parts/Rich";
import { RowLine } from "../parts/RowLine";

function verdict({ first, saved }: RunComparison, hasFiles: boolean): string {
  const alike = hasFiles
    ? "Their steps do not differ. Files are not compared."
    : "The two runs do not differ.";
  const parted = first == null ? alike : `They part at step ${first}.`;
  if (!saved.calls) return parted;
  const amounts = [
    counted(saved.calls, "model call"),
    counted(saved.tokens, "token"),
    saved.cost && dollars(saved.cost),
  ];
  return `${parted} The fork saved ${amounts.filter(Boolean).join(", ")}.`;
}

const TOTALS: [string, (totals: RunTotals) => number | null, (amount: number) => string][] = [
  ["Steps", (totals) => totals.steps, whole],
  ["Model calls", (totals) => totals.calls, whole],
  ["Tokens", (totals) => totals.tokens, whole],
  ["Cost", (totals) => totals.cost, dollars],
  ["Time", (totals) => totals.duration, seconds],
  ["Errors", (totals) => totals.errors, whole],
];

/** A step that was served counts as it did when it ran, so these are the totals of two whole runs. */
function Totals({ totals, names }: { totals: [RunTotals, RunTotals]; names: string[] }) {
  return (
    <div class="totals">
      <table aria-label="Totals">
        <thead>
          <tr>
            <th />
            {TOTALS.map(([name]) => (
              <th key={name}>{name}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {totals.map((run, side) => (
            <tr key={side}>
              <td>
                <b>{names[side]}</b> <span class={`status ${run.status}`}>{run.status}</span>
              </td>
              {TOTALS.map(([name, of, spell]) => {
                const [amount, first] = [of(run), of(totals[0])];
                const more =
                  amount != null && first != null && spell(amount) !== spell(first) ? amount - first : 0;
                return (
                  <td key={name}>
                    {amount == null ? "–" : `${name === "Cost" && run.unpriced ? "≥ " : ""}${spell(amount)}`}
                    {more !== 0 && <span class="dim"> {(more > 0 ? "+" : "−") + spell(Math.abs(more))}</span>}
                  </td>
                );
              })}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function Both({ texts, prose }: { texts: (string | null)[]; prose: boolean }) {
  return (
    <>
      {texts.map((text, side) => (
        <div key={side} class="whole">
          {text && <Rich text={text} prose={prose} />}
        </div>
      ))}
    </>
  );
}

const isOfAModel = ({ a, b }: StepPair) => (a ?? b)?.kind === "llm_call";

interface Props {
  other: Pick<Relative, "id" | "name">;
  open(run: string, step: number): void;
}

export function Compare({ other, open }: Props) {
  const { head } = useView();
  const [start, setStart] = useState<number | null>(null);
  return (
    <Await asked={useAnswer("compare", { other: other.id, start })}>
      {(found) => {
        const runs = found.left === head.id ? [head, other] : [other, head];
        const names = runs.map((run, side) => found.totals[side]?.name ?? runName(run));
        const results = found.totals.map((totals) => totals.result);
        const later = found.total - found.start - found.pairs.length;
        return (
          <section class="compare" aria-label="Comparison">
            <p class="caption">{verdict(found, head.hasFiles)}</p>
            <Totals totals={found.totals} names={names} />
            <div class="pair heads">
              {names.map((name, side) => (
                <b key={side}>{name}</b>
              ))}
            </div>
            {found.start > 0 && (
              <button
                type="button"
                class="link"
                onClick={() => setStart(Math.max(found.start - PAIRS_PER_PAGE, 0))}
              >
                {counted(found.start, "earlier step")}
              </button>
            )}
            {found.pairs.map((pair, at) => (
              <div key={at} class={pair.change === "same" ? "pair" : "pair differs"}>
                {[pair.a, pair.b].map((row, side) =>
                  row ? (
                    <button key={side} type="button" onClick={() => open(runs[side]?.id ?? "", row.index)}>
                      <RowLine row={row} />
                    </button>
                  ) : (
                    <span key={side} class="absent">
                      no such step
                    </span>
                  ),
                )}
                {pair.replies && <Both texts={pair.replies} prose={isOfAModel(pair)} />}
                <Changes label="Differences" changes={pair.changes} />
              </div>
            ))}
            {later > 0 && (
              <button type="button" class="link" onClick={() => setStart(found.start + PAIRS_PER_PAGE)}>
                {counted(later, "later step")}
              </button>
            )}
            {results.some(Boolean) && (
              <>
                <h4>{results[0] === results[1] ? "The same result" : "Results"}</h4>
                <div class={results[0] === results[1] ? "pair" : "pair differs"}>
                  <Both texts={results} prose />
                </div>
              </>
            )}
          </section>
        );
      }}
    </Await>
  );
}
