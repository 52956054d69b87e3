import type { ComponentChildren } from "preact";
import { useId, useState } from "preact/hooks";
import { Compare } from "../branches/Compare";
import { useAnswer, useView } from "../link/context";
import type { RunPage, RunsColumn } from "../link/messages";
import { Await } from "../parts/Await";
import { counted, whole } from "../parts/format";
import { type Named, Pager, RunButton } from "./parts";

type Sort = RunPage["sort"];
type Filters = Record<number, string>;

const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
const STATUSES = ["ok", "error", "blocked", "diverged", "interrupted", "running", "paused"];
const HOW_TO_FILTER =
  "Type a part of the text, =all of it, >5 or <2026-03-01. * is any value, and ! before a filter means not.";

function Title({
  column,
  at,
  sort,
  setSort,
}: {
  column: RunsColumn;
  at: number;
  sort: Sort;
  setSort(sort: Sort): void;
}) {
  const descends = sort?.[0] === at ? sort[1] : null;
  return (
    <th
      scope="col"
      class={column.isNumber ? "number" : undefined}
      aria-sort={descends == null ? undefined : descends ? "descending" : "ascending"}
    >
      <button type="button" onClick={() => setSort([at, descends == null ? column.isNumber : !descends])}>
        {column.title}
      </button>
    </th>
  );
}

function FilterBox({ column, value, set }: { column: RunsColumn; value: string; set(value: string): void }) {
  const id = useId();
  return (
    <td>
      <input
        aria-label={`Filter ${column.title}`}
        placeholder={column.isNumber ? ">0" : "filter"}
        list={id}
        value={value}
        onInput={(event) => set(event.currentTarget.value)}
      />
      <datalist id={id}>
        {column.choices.map((choice) => (
          <option key={choice} value={choice} />
        ))}
      </datalist>
    </td>
  );
}

function Cell({ column, text }: { column: RunsColumn; text: string }) {
  if (column.isNumber) return <td class="number">{text}</td>;
  if (column.title === "status" && STATUSES.includes(text))
    return (
      <td>
        <span class={`status ${text}`}>{text}</span>
      </td>
    );
  return (
    <td>
      <div class={column.title === "error" ? "text raised" : "text"} title={text}>
        {text}
      </div>
    </td>
  );
}

/** A table of runs. One opens in the timeline, which is `children`, and any other can be compared with it. */
export function Runs({ children }: { children: ComponentChildren }) {
  const { head, scene, show } = useView();
  const [query, setQuery] = useState({ text: "", start: 0, sort: null as Sort, filters: {} as Filters });
  const [filtering, setFiltering] = useState(false);
  const [closed, setClosed] = useState(false);
  const [other, setOther] = useState<Named | null>(null);
  const change = (changes: Partial<typeof query>) => setQuery({ ...query, start: 0, ...changes });
  const filters = Object.entries(query.filters).map(([at, text]): [number, string] => [Number(at), text]);
  const asked = useAnswer("runs", { ...query, filters, zone });
  const page = asked.value;
  const opened = closed ? "" : head.id;

  function open(run: string, step?: number) {
    setOther(null);
    setClosed(false);
    show(run, step);
  }

  const table = ({ columns, rows, sort, total }: RunPage) => (
    <div class="sheet">
      <table>
        <thead>
          <tr>
            {columns.map((column, at) => (
              <Title key={at} column={column} at={at} sort={sort} setSort={(sort) => change({ sort })} />
            ))}
          </tr>
          {filtering && (
            <tr class="filters">
              {columns.map((column, at) => (
                <FilterBox
                  key={at}
                  column={column}
                  value={query.filters[at] ?? ""}
                  set={(text) => change({ filters: { ...query.filters, [at]: text } })}
                />
              ))}
            </tr>
          )}
        </thead>
        <tbody>
          {rows.map((run) => (
            <tr key={run.id} aria-current={run.id === opened}>
              <th scope="row">
                <div class="run">
                  <RunButton
                    run={run}
                    isOpen={run.id === opened}
                    onClick={() => (run.id === opened && !scene.busy ? setClosed(true) : open(run.id))}
                  />
                  {opened && run.id !== opened && (
                    <button
                      type="button"
                      class="link versus"
                      aria-pressed={other?.id === run.id}
                      onClick={() => setOther(other?.id === run.id ? null : run)}
                    >
                      Compare
                    </button>
                  )}
                </div>
              </th>
              {columns.slice(1).map((column, at) => (
                <Cell key={at} column={column} text={run.cells[at] ?? ""} />
              ))}
            </tr>
          ))}
        </tbody>
        {total > 1 && columns.some((column) => column.total) && (
          <tfoot>
            <tr>
              <th scope="row">All {whole(total)}</th>
              {columns.slice(1).map((column, at) => (
                <td key={at} class={column.isNumber ? "number" : undefined}>
                  {column.total}
                </td>
              ))}
            </tr>
          </tfoot>
        )}
      </table>
      {total === 0 && <p class="empty">No run matches.</p>}
    </div>
  );

  return (
    <>
      <section class="run-table" aria-label="Runs">
        <header>
          <input
            type="search"
            aria-label="Find a run"
            placeholder="Find in any text"
            onInput={(event) => change({ text: event.currentTarget.value })}
          />
          <button
            type="button"
            aria-pressed={filtering}
            onClick={() => {
              if (filtering) change({ filters: {} });
              setFiltering(!filtering);
            }}
          >
            Filter
          </button>
          <span class="facts">
            {page && page.total < page.unfiltered && `${whole(page.total)} of `}
            {page && counted(page.unfiltered, "run")}
          </span>
          {page && <Pager start={page.start} total={page.total} setStart={(start) => change({ start })} />}
        </header>
        {filtering && <p class={page?.problem ? "hint problem" : "hint"}>{page?.problem ?? HOW_TO_FILTER}</p>}
        <Await asked={asked}>{table}</Await>
        {opened && other && other.id !== opened && (
          <Compare key={opened + other.id} other={other} open={open} />
        )}
      </section>
      {opened && children}
    </>
  );
}
