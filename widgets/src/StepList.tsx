import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { useAnswer, useView } from "./link/context";
import { type Filter, STEPS_PER_PAGE } from "./link/messages";
import { counted } from "./parts/format";
import { RowLine } from "./parts/RowLine";

const HEIGHT = 42;
const IN_VIEW = 20;

/** Only the rows in view exist. They lie on at most two pages. */
export function StepList({ filter, searching }: { filter: Filter | null; searching: boolean }) {
  const { step, select } = useView();
  const id = useId();
  const box = useRef<HTMLDivElement>(null);
  const [top, setTop] = useState(Math.max(step - IN_VIEW / 2, 0));
  const [first, second] = [Math.floor(top / STEPS_PER_PAGE), Math.floor((top + IN_VIEW) / STEPS_PER_PAGE)];
  const upper = useAnswer("rows", { filter, page: first });
  const lower = useAnswer("rows", second > first ? { filter, page: second } : null);
  const placed = useAnswer("position", filter ? { filter, index: step } : null);
  const position = filter ? placed.value : step;
  const total = upper.value?.total ?? 0;

  useLayoutEffect(() => {
    const list = box.current;
    if (!list || position == null) return;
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

  const isNear = (at: number) => at >= top - 10 && at < top + IN_VIEW + 10;
  const pages = [upper.value, lower.value?.page === upper.value?.page ? undefined : lower.value];
  return (
    <>
      {filter && (
        <p class="matches" role="status">
          {counted(total, "step")} found{searching && " so far…"}
        </p>
      )}
      {upper.error && <p class="problem">{upper.error}</p>}
      <div
        class="steps"
        ref={box}
        role="listbox"
        aria-label="Calls"
        aria-activedescendant={`${id}-${step}`}
        tabIndex={0}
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
                    aria-selected={row.index === step}
                    aria-posinset={page.page * STEPS_PER_PAGE + at + 1}
                    aria-setsize={total}
                    style={{ top: `${(page.page * STEPS_PER_PAGE + at) * HEIGHT}px`, height: `${HEIGHT}px` }}
                    onClick={() => select(row.index)}
                  >
                    <RowLine row={row} />
                  </div>
                ),
            ),
          )}
        </div>
      </div>
    </>
  );
}
