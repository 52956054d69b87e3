import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { Compare } from "../branches/Compare";
import { useAnswer, useView } from "../link/context";
import type { RetestCell, RetestGrid, RetestRow, RetestVariant } from "../link/messages";
import { Await } from "../parts/Await";
import { runName, whole } from "../parts/format";
import { Tabs } from "../parts/Tabs";
import { Pager, RunButton } from "./parts";

/** An outcome is told by its word and its sign too, for those who cannot tell the colours apart. */
const SIGNS = new Map([
  ["broken", "↓"],
  ["repaired", "↑"],
  ["blocked", "‖"],
  ["fails", "✕"],
  ["passes", "✓"],
]);

const classOf = (outcome: string) => (SIGNS.has(outcome) ? `came-out ${outcome}` : "came-out");

interface Chosen {
  row: RetestRow;
  /** Absent where the run itself was opened. */
  cell?: RetestCell & { variant: string; place: string };
}

function Tally({ outcomes, pValue }: RetestVariant) {
  const said = outcomes.map(([outcome, count]) => `${whole(count)}\u00a0${outcome}`);
  if (pValue != null) said.push(`p\u00a0=\u00a0${Number(pValue.toPrecision(2))}`);
  return (
    <>
      <span class="shares" aria-hidden="true">
        {outcomes.map(([outcome, count]) => (
          <i key={outcome} class={classOf(outcome)} style={{ flexGrow: count }} />
        ))}
      </span>
      <span class="tally">{said.join(", ")}</span>
    </>
  );
}

function Grid({
  grid,
  chosen,
  choose,
}: {
  grid: RetestGrid;
  chosen: Chosen | null;
  choose(chosen: Chosen | null): void;
}) {
  const button = (row: RetestRow, column: number, cell: RetestCell) => {
    const [variant, place] = [grid.variants[column]?.name ?? "", `${row.id} ${column}`];
    const isChosen = chosen?.cell?.place === place;
    return (
      <button
        type="button"
        class={classOf(cell.outcome)}
        title={[cell.outcome, cell.detail, cell.facts].filter(Boolean).join("\n")}
        aria-pressed={isChosen}
        onClick={() => choose(isChosen ? null : { row, cell: { ...cell, variant, place } })}
      >
        <span aria-hidden="true">{SIGNS.get(cell.outcome)}</span> {cell.outcome}
        {cell.passed && <small title="Forks that passed"> {cell.passed}</small>}
      </button>
    );
  };
  return (
    <div class="sheet" style={{ "--variants": grid.variants.length }}>
      <table>
        <thead>
          <tr>
            <th scope="col">run</th>
            {grid.variants.map((variant, at) => (
              <th key={at} scope="col" class="variant">
                <b class="text" title={variant.name}>
                  {variant.name}
                </b>
                <Tally {...variant} />
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {grid.rows.map((row) => {
            const isOpen = chosen?.row.id === row.id && !chosen.cell;
            return (
              <tr key={row.id} aria-current={chosen?.row.id === row.id}>
                <th scope="row">
                  <div class="run">
                    <RunButton run={row} isOpen={isOpen} onClick={() => choose(isOpen ? null : { row })} />
                    <span class="text subject" title={row.about}>
                      {row.about}
                    </span>
                  </div>
                </th>
                {row.cells.map((cell, column) => (
                  <td key={column}>{cell && button(row, column, cell)}</td>
                ))}
              </tr>
            );
          })}
        </tbody>
      </table>
    </div>
  );
}

/** A retest as runs by variants. A cell opens the diff of its fork, or either run in the timeline, which is `children`. */
export function Retest({ children }: { children: ComponentChildren }) {
  const { head, show } = useView();
  const [query, setQuery] = useState({ outcome: "", start: 0 });
  const [chosen, setChosen] = useState<Chosen | null>(null);
  const [side, setSide] = useState("Diff");
  const asked = useAnswer("retest", query);
  const grid = asked.value;
  const cell = chosen?.cell;
  const fork = cell?.fork !== chosen?.row.id ? cell?.fork : null;

  function choose(next: Chosen | null) {
    setChosen(next);
    setSide("Diff");
    if (next) show(next.cell?.fork ?? next.row.id);
  }

  function turnTo(name: string, step?: number) {
    setSide(name);
    if (chosen && fork) show(name === "Recorded" ? chosen.row.id : fork, step);
  }

  return (
    <>
      <section class="run-table retest" aria-label="Retest">
        <header>
          <strong>Retest</strong>
          <span class="facts" title={grid?.facts}>
            {grid?.facts}
          </span>
        </header>
        {grid && (
          <div class="chips">
            {grid.outcomes.map(([outcome, count]) => (
              <button
                key={outcome}
                type="button"
                class={classOf(outcome)}
                title="Only the runs with this outcome under some variant"
                aria-pressed={query.outcome === outcome}
                onClick={() => setQuery({ outcome: query.outcome === outcome ? "" : outcome, start: 0 })}
              >
                {whole(count)} {outcome}
              </button>
            ))}
            <Pager
              start={query.start}
              total={grid.total}
              setStart={(start) => setQuery({ ...query, start })}
            />
          </div>
        )}
        <Await asked={asked}>{(found) => <Grid grid={found} chosen={chosen} choose={choose} />}</Await>
        {grid?.notes.map((note) => (
          <p key={note} class="hint">
            {note}
          </p>
        ))}
        {chosen && cell && (
          <section class="picked" aria-label="Chosen fork">
            <p>
              <span class={classOf(cell.outcome)}>{cell.outcome}</span> <b>{runName(chosen.row)}</b> under{" "}
              <b>{cell.variant}</b> <span class="dim">{cell.facts}</span>
            </p>
            {fork && (
              <Tabs small label="Show" names={["Diff", "Fork", "Recorded"]} value={side} set={turnTo} />
            )}
            {cell.detail && <p class="detail">{cell.detail}</p>}
            {!fork && <p class="detail dim">No fork was kept, so this is the recorded run.</p>}
          </section>
        )}
        {chosen && fork && side === "Diff" && head.id === fork && (
          <Compare
            key={fork}
            other={chosen.row}
            open={(run, step) => turnTo(run === fork ? "Fork" : "Recorded", step)}
          />
        )}
      </section>
      {chosen && (!fork || side !== "Diff") && children}
    </>
  );
}
