// What the table of runs and the grid of a retest share.
import { RUNS_PER_PAGE } from "../link/messages";
import { runName, shortId, whole } from "../parts/format";
import { IconButton } from "../parts/Icon";

export type Named = { id: string; name: string | null };

interface PagerProps {
  start: number;
  total: number;
  setStart(start: number): void;
}

export function Pager({ start, total, setStart }: PagerProps) {
  if (total <= RUNS_PER_PAGE) return null;
  const stop = Math.min(start + RUNS_PER_PAGE, total);
  return (
    <span class="pager">
      {whole(start + 1)}–{whole(stop)}
      <IconButton
        icon="back"
        label="Previous page"
        disabled={!start}
        onClick={() => setStart(Math.max(start - RUNS_PER_PAGE, 0))}
      />
      <IconButton icon="next" label="Next page" disabled={stop === total} onClick={() => setStart(stop)} />
    </span>
  );
}

/** Many runs have one name, so the start of the id stands beside it. */
export function RunButton({ run, isOpen, onClick }: { run: Named; isOpen: boolean; onClick(): void }) {
  return (
    <>
      <button type="button" class="link name" title={run.id} aria-expanded={isOpen} onClick={onClick}>
        <span>{runName(run)}</span>
      </button>
      {run.name && <code class="id">{shortId(run.id)}</code>}
    </>
  );
}
