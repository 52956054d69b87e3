import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { useAbout, useBeside } from "./about";
import { useAnswer, useView } from "./link/context";
import { type Filter, STEPS_PER_PAGE, type StepRow } from "./link/messages";
import { counted, whole } from "./parts/format";
import { Icon } from "./parts/Icon";
import { RowLine } from "./parts/RowLine";

const HEIGHT = 42;
/** So many rows are drawn above and below those in view. Each costs a scrub some time. */
const [ABOVE, BELOW] = [4, 8];

/** Which steps hide those inside them. Null if none does. */
export type Folds = Required<Pick<Filter, "foldAll" | "toggled">> | null;

const isFolded = (folds: Folds, index: number) => !!folds && folds.foldAll !== folds.toggled.includes(index);

function toggle(folds: Folds, index: number): Folds {
  const { foldAll = false, toggled: old = [] } = folds ?? {};
  const toggled = old.includes(index) ? old.filter((each) => each !== index) : [...old, index];
  return foldAll || toggled.length ? { foldAll, toggled } : null;
}

interface Props {
  /** With one, the steps that pass it are a flat list. */
  filter: Filter | null;
  searching: boolean;
  folds: Folds;
  setFolds(folds: Folds): void;
}

function Row({ row, filter, folds, setFolds }: Props & { row: StepRow }) {
  const { head } = useView();
  const { nested } = useAbout();
  const { remarks, problems } = useBeside(row.index);
  const notes = remarks.filter(({ name }) => name == null);
  const scores = new Map(remarks.flatMap(({ name, text }) => (name == null ? [] : [[name, text]])));
  const folded = !filter && !!row.inside && isFolded(folds, row.index);
  function onClick(event: MouseEvent) {
    event.stopPropagation();
    setFolds(toggle(folds, row.index));
  }
  const lead = (
    <span class="lead" style={{ width: `${filter ? 0 : 14 * (row.depth + Number(nested))}px` }}>
      {!filter && row.inside && (
        <button
          type="button"
          tabIndex={-1}
          aria-label={`Steps inside ${row.index}`}
          aria-expanded={!folded}
          onClick={onClick}
        >
          <Icon name="next" />
        </button>
      )}
    </span>
  );
  return (
    <RowLine row={row} lead={lead}>
      {filter && head.agents.length > 1 && row.agent !== row.name && <span class="by">{row.agent}</span>}
      {folded && <span class="look">{counted(row.inside?.steps ?? 0, "step")}</span>}
      {folded && !!row.inside?.errors && (
        <span class="look error">{counted(row.inside.errors, "error")}</span>
      )}
      {problems.length > 0 && (
        <span class="look held" title={problems[0]?.message}>
          check
        </span>
      )}
      {notes.length > 0 && (
        <span class="look noted" title={notes.map(({ text }) => text).join("\n")}>
          {notes.length > 1 ? counted(notes.length, "note") : "note"}
        </span>
      )}
      {[...scores].slice(0, 2).map(([name, value]) => (
        <span key={name} class="look noted" title={`${name} ${value}`}>
          {name} {value}
        </span>
      ))}
    </RowLine>
  );
}

/** Only the rows in view exist. They lie on at most two pages. */
export function StepList(props: Props) {
  const { searching, folds, setFolds } = props;
  const { head, step, select } = useView();
  const { nested, reordered, remarks } = useAbout();
  const filter = props.filter ?? folds;
  const salt = props.filter?.picks?.includes("noted") ? `${remarks.length} ${remarks.at(-1)?.when}` : "";
  const id = useId();
  const box = useRef<HTMLDivElement>(null);
  const [top, setTop] = useState(Math.max(step - 5, 0));
  const [inView, setInView] = useState(10);
  const [first, second] = [top, top + inView].map((at) => Math.floor(at / STEPS_PER_PAGE)) as [
    number,
    number,
  ];
  const upper = useAnswer("rows", { filter, page: first }, salt);
  const lower = useAnswer("rows", second > first ? { filter, page: second } : null, salt);
  const pages = [upper.value, lower.value?.page === upper.value?.page ? undefined : lower.value];
  const isMoved = !!filter || reordered;
  const placed = useAnswer("position", isMoved ? { filter, index: step } : null, salt);
  const position = isMoved ? placed.value : step;
  const selected = pages.flatMap((page) => page?.rows ?? []).find((row) => row.index === step);
  // To fold a step must not scroll the list away from it.
  const keepsPlace = useRef<number | null>(null);
  if (keepsPlace.current !== step || props.filter) keepsPlace.current = null;
  function fold(next: Folds) {
    keepsPlace.current = step;
    setFolds(next);
  }
  const total = upper.value?.total ?? 0;

  useLayoutEffect(() => {
    const list = box.current;
    if (!list || position == null || keepsPlace.current != null) return;
    const reveal = () => {
      const y = position * HEIGHT;
      const nearest = Math.max(Math.min(list.scrollTop, y), y + HEIGHT - list.clientHeight);
      const jumps = Math.abs(nearest - list.scrollTop) > 2 * HEIGHT;
      list.scrollTop = jumps ? y - Math.floor(list.clientHeight / HEIGHT / 2) * HEIGHT : nearest;
      if (list.clientHeight) setTop(Math.floor(list.scrollTop / HEIGHT));
    };
    reveal();
    // A notebook draws an output before it attaches it, and detaches it when it is out of sight.
    const observer = new ResizeObserver(reveal);
    observer.observe(list);
    return () => observer.disconnect();
  }, [position, total]);

  useLayoutEffect(() => {
    const list = box.current as HTMLElement;
    const observer = new ResizeObserver(() => {
      if (list.clientHeight) setInView(Math.min(Math.ceil(list.clientHeight / HEIGHT), STEPS_PER_PAGE));
    });
    observer.observe(list);
    return () => observer.disconnect();
  }, []);

  const isNear = (at: number) => at >= top - ABOVE && at < top + inView + BELOW;
  return (
    <>
      {props.filter ? (
        <p class="matches" role="status">
          {selected && position != null && !placed.stale && `${whole(position + 1)} of `}
          {counted(total, "step")} found{searching && " so far…"}
        </p>
      ) : (
        nested && (
          <p class="matches">
            {total < head.count && `${whole(total)} of `}
            {counted(head.count, "step")}
            <button type="button" class="link" onClick={() => setFolds({ foldAll: true, toggled: [] })}>
              Fold all
            </button>
            <button type="button" class="link" disabled={!folds} onClick={() => setFolds(null)}>
              Unfold all
            </button>
          </p>
        )
      )}
      {upper.error && <p class="problem">{upper.error}</p>}
      <div
        class="steps"
        ref={box}
        role="listbox"
        aria-label="Calls"
        aria-activedescendant={`${id}-${step}`}
        tabIndex={0}
        onKeyDown={(event) =>
          event.key === "Enter" && !props.filter && selected?.inside && fold(toggle(folds, step))
        }
        onScroll={(event) => setTop(Math.floor(Math.max(event.currentTarget.scrollTop, 0) / HEIGHT))}
      >
        <div style={{ height: `${total * HEIGHT}px` }}>
          {pages.flatMap((page) =>
            page?.rows.map(
              (row, at) =>
                isNear(page.page * STEPS_PER_PAGE + at) && (
                  // biome-ignore lint/a11y/useKeyWithClickEvents lint/a11y/useFocusableInteractive: the list holds the focus and takes the keys
                  <div
                    key={row.index}
                    id={`${id}-${row.index}`}
                    role="option"
                    class={
                      !props.filter && !selected && page.page * STEPS_PER_PAGE + at === position
                        ? "holds"
                        : undefined
                    }
                    aria-selected={row.index === step}
                    aria-posinset={page.page * STEPS_PER_PAGE + at + 1}
                    aria-setsize={total}
                    style={{ top: `${(page.page * STEPS_PER_PAGE + at) * HEIGHT}px`, height: `${HEIGHT}px` }}
                    onClick={() => select(row.index)}
                  >
                    <Row {...props} setFolds={fold} row={row} />
                  </div>
                ),
            ),
          )}
        </div>
      </div>
    </>
  );
}
