import { useState } from "preact/hooks";
import { useAnswer, useView } from "../link/context";
import { RUNS_PER_PAGE } from "../link/messages";
import { Await } from "../parts/Await";
import { counted, runName, seconds, shortId, whole } from "../parts/format";
import { IconButton } from "../parts/Icon";
import { Compare } from "./Compare";

const COLUMNS = ["Run", "Status", "Started", "Forked from", "Steps", "Took", ""];

/** The rows of `vcr.runs()`. One opens in a timeline below, and any other can be compared with it. */
export function Runs() {
  const { head, show } = useView();
  const [text, setText] = useState("");
  const [start, setStart] = useState(0);
  const [other, setOther] = useState<{ id: string; name: string | null } | null>(null);
  const asked = useAnswer("runs", { text, start });
  const total = asked.value?.total ?? 0;
  function open(run: string, step?: number) {
    setOther(null);
    show(run, step);
  }
  return (
    <section class="runs" aria-label="Runs">
      <header>
        <input
          type="search"
          aria-label="Find a run"
          placeholder="Name, id or status"
          onInput={(event) => {
            setText(event.currentTarget.value);
            setStart(0);
          }}
        />
        <span class="facts">
          {total > RUNS_PER_PAGE && `${start + 1} to ${Math.min(start + RUNS_PER_PAGE, total)} of `}
          {counted(total, "run")}
        </span>
        <IconButton
          icon="back"
          label="Previous page"
          disabled={!start}
          onClick={() => setStart(start - RUNS_PER_PAGE)}
        />
        <IconButton
          icon="next"
          label="Next page"
          disabled={start + RUNS_PER_PAGE >= total}
          onClick={() => setStart(start + RUNS_PER_PAGE)}
        />
      </header>
      <Await asked={asked}>
        {({ rows }) => (
          <table>
            <thead>
              <tr>
                {COLUMNS.map((name) => (
                  <th key={name}>{name}</th>
                ))}
              </tr>
            </thead>
            <tbody>
              {rows.map((run) => (
                <tr key={run.id} aria-current={run.id === head.id}>
                  <td>
                    <button type="button" class="link" title={run.id} onClick={() => open(run.id)}>
                      {runName(run)}
                    </button>
                  </td>
                  <td>
                    <span class={`status ${run.status}`}>{run.status}</span>
                  </td>
                  <td>{run.started != null && new Date(run.started * 1000).toLocaleString("sv")}</td>
                  <td>{run.parent && `${shortId(run.parent)} at ${run.forkedAt ?? "its start"}`}</td>
                  <td>{whole(run.count)}</td>
                  <td>{seconds(run.duration)}</td>
                  <td>
                    {head.id && run.id !== head.id && (
                      <button
                        type="button"
                        class="link"
                        onClick={() => setOther(other?.id === run.id ? null : run)}
                      >
                        {other?.id === run.id ? "Close" : "Compare"}
                      </button>
                    )}
                  </td>
                </tr>
              ))}
            </tbody>
          </table>
        )}
      </Await>
      {other && <Compare key={head.id + other.id} other={other} open={open} />}
    </section>
  );
}
