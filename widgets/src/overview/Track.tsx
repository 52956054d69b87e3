import type { ComponentChildren } from "preact";
import { useEffect, useMemo, useRef } from "preact/hooks";
import { useView } from "../link/context";
import type { Mark, Marks, Span } from "../link/messages";
import { counted, kindClass, kindName } from "../parts/format";
import { IconButton } from "../parts/Icon";
import { ticks } from "./ticks";

const ROW = 22;
const STRIPE = 12;
const MOST_ROWS = 16;

interface Props {
  marks: Marks;
  /** The zoom that was asked for, which `marks` may not have caught up with. */
  window: Span | null;
  setWindow(window: Span | null): void;
  /** The whole axis, and the least of it that may be shown. */
  extent: number;
  least: number;
  /** Where the selected step is on the axis. */
  at: number | null;
  /** Whether to draw a line there. */
  playhead?: boolean;
  tick(value: number, width: number): string;
  isTime?: boolean;
  /** Says what a width amounts to. A bar then has that beside its name. */
  amount?(width: number): string;
  /** A bar stands for all calls of one name, so none is the selected step. */
  summed?: boolean;
  children: ComponentChildren;
}

/**
 * Gives calls that overlap in one lane a row each. In a timeline of merged marks, each kind has a thin row.
 * Returns the top and the height of each mark's row, and the height of each lane.
 */
function stack({ lanes, marks, merged, axis }: Marks) {
  const byKind = merged && !!axis;
  const kinds = lanes.map((_, lane) =>
    byKind
      ? [...new Set(marks.filter((mark) => mark[1] === lane).map((mark) => kindClass(mark[4])))].sort()
      : [],
  );
  const ends = lanes.map((): number[] => []);
  const within = marks.map(([, lane, from, to, kind]) => {
    const rows = ends[lane] ?? [];
    const free = merged
      ? (byKind && kinds[lane]?.indexOf(kindClass(kind))) || 0
      : rows.findIndex((end) => end <= from + 2e-5);
    const row = free >= 0 ? free : Math.min(rows.length, MOST_ROWS - 1);
    rows[row] = Math.max(rows[row] ?? 0, to);
    return row;
  });
  const isThin = (lane: number) => (kinds[lane]?.length ?? 0) > 1;
  const heights = ends.map(({ length }, lane) =>
    isThin(lane) ? length * STRIPE + 6 : Math.max(length, 1) * ROW,
  );
  const tops = [0];
  for (const height of heights) tops.push((tops.at(-1) ?? 0) + height);
  const rows = marks.map(([, lane], at): [top: number, height: number] => {
    const [pitch, gap] = isThin(lane) ? [STRIPE, 1] : [ROW, 3];
    return [(tops[lane] ?? 0) + (within[at] ?? 0) * pitch, pitch - gap];
  });
  return { heights, rows, tops };
}

/** Bars on rows over a zoomable axis: the body of both the lanes and the flame view. */
export function Track(props: Props) {
  const { marks, window, setWindow, extent, least, at, playhead, tick, amount, summed, children } = props;
  const { step, select } = useView();
  const [low, high] = window ?? marks.window;
  const width = high - low;
  const percent = (value: number) => (100 * (Math.min(Math.max(value, low), high) - low)) / width;
  const { heights, rows, tops } = useMemo(() => stack(marks), [marks]);
  const drag = useRef<{ x: number; low: number; moved: boolean } | null>(null);

  function place(start: number, size: number) {
    const from = Math.max(0, Math.min(start, extent - size));
    setWindow(size >= extent ? null : [from, from + size]);
  }
  function zoom(factor: number, around: number) {
    const size = Math.max(width * factor, least * 4);
    place(around - ((around - low) * size) / width, size);
  }
  useEffect(() => {
    if (window && at != null && (at < low || at > high)) place(at - width / 2, width);
  }, [at]);

  function valueAt(event: MouseEvent) {
    const area = (event.currentTarget as HTMLElement).getBoundingClientRect();
    return low + (width * (event.clientX - area.left)) / area.width;
  }
  function onWheel(event: WheelEvent) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoom(Math.exp(Math.max(-50, Math.min(event.deltaY, 50)) / 100), valueAt(event));
  }
  function onPointerMove(event: PointerEvent) {
    const start = drag.current;
    if (!start || !event.buttons || (!start.moved && Math.abs(event.clientX - start.x) < 4)) return;
    start.moved = true;
    if (!window) return pick(event);
    const pixels = (event.currentTarget as HTMLElement).clientWidth;
    place(start.low - ((event.clientX - start.x) * width) / pixels, width);
  }
  function pick(event: MouseEvent) {
    const hit = (event.target as HTMLElement).dataset.step;
    const area = (event.currentTarget as HTMLElement).getBoundingClientRect();
    const [value, y] = [valueAt(event), event.clientY - area.top];
    const distances = marks.marks.map(([, , from, to], n) => {
      const [top, height] = rows[n] ?? [0, 0];
      const across = (Math.max(from - value, value - to, 0) * area.width) / width;
      return Math.hypot(across, Math.max(top - y, y - top - height, 0));
    });
    const nearest = marks.marks[distances.indexOf(Math.min(...distances))];
    if (hit) select(Number(hit));
    else if (nearest) select(nearest[0]);
  }

  /** A merged bar is as tall as the share of its width that its steps fill. */
  function box([, , from, to, , look, failed, , , share = 1]: Mark, n: number) {
    const [top, full] = rows[n] ?? [0, 0];
    const height = failed || look === "edited" ? full : Math.max(Math.round(full * share), 2);
    return {
      left: `${percent(from)}%`,
      width: `${percent(look === "running" && to === from ? high : to) - percent(from)}%`,
      top: `${top + full - height}px`,
      height: `${height}px`,
    };
  }
  function title([index, , from, to, kind, look, failed, name, count = 1]: Mark) {
    const size = amount
      ? `: ${amount(to - from)}, ${Number(((100 * (to - from)) / extent).toFixed(1))}%`
      : "";
    if (count === 1 && !summed) return `${index} ${name || kindName(kind)} (${look})${size}`;
    const errors = failed ? `, ${counted(failed, "error")}` : "";
    return `${name || counted(count, `${kindName(kind)} step`)}${size}${errors}. A click goes to step ${index}.`;
  }
  const inView = ([, , from, to]: Mark) => to >= low && from <= high;
  // A scrub moves only the outline and the playhead.
  const bars = useMemo(
    () => (
      <div>
        {marks.marks.map((mark, n) => {
          const [index, , from, to, kind, look, failed, name] = mark;
          return (
            inView(mark) && (
              <div
                key={n}
                data-step={index}
                class={`bar ${kindClass(kind)} ${look}${failed ? " failed" : ""}`}
                title={title(mark)}
                style={box(mark, n)}
              >
                {(to - from) / width > 0.045 && rows[n]?.[1] === ROW - 3 && (
                  <>
                    {name} {amount && <span>{amount(to - from)}</span>}
                  </>
                )}
              </div>
            )
          );
        })}
      </div>
    ),
    [marks, low, high, extent],
  );
  const chosen = marks.marks.findIndex((mark) => !summed && mark[0] === step && inView(mark));
  const around = at != null && at >= low && at <= high ? at : low + width / 2;
  return (
    <>
      <div class="controls">
        {children}
        <IconButton icon="plus" label="Zoom in" onClick={() => zoom(1 / 3, around)} />
        <IconButton icon="minus" label="Zoom out" disabled={!window} onClick={() => zoom(3, around)} />
        <IconButton
          icon="fit"
          label="Show the whole run"
          disabled={!window}
          onClick={() => setWindow(null)}
        />
      </div>
      <div class="track">
        <div class="names">
          {marks.lanes.map((name, lane) => (
            <div key={lane} title={name} style={{ height: `${heights[lane]}px` }}>
              {name}
            </div>
          ))}
        </div>
        {/* The slider and the list do the same from the keyboard. */}
        <div
          class={`bars${marks.marks.length > 150 ? " dense" : ""}${window ? " zoomed" : ""}`}
          aria-hidden="true"
          style={{ height: `${(tops.at(-1) ?? 0) + 18}px` }}
          onWheel={onWheel}
          onPointerDown={(event) => {
            drag.current = { x: event.clientX, low, moved: false };
          }}
          onPointerMove={onPointerMove}
          onClick={(event) => drag.current?.moved || pick(event)}
        >
          {ticks([low, high], least, props.isTime).map((value) => (
            <span key={value} class="tick" style={{ left: `${percent(value)}%` }}>
              {tick(value, width)}
            </span>
          ))}
          {marks.axis &&
            marks.merged &&
            tops.slice(1, -1).map((top) => <span key={top} class="lane" style={{ top: `${top - 3}px` }} />)}
          {bars}
          {marks.marks[chosen] && <div class="chosen" style={box(marks.marks[chosen], chosen)} />}
          {playhead && at != null && at >= low && at <= high && (
            <div class="playhead" style={{ left: `${percent(at)}%` }} />
          )}
        </div>
      </div>
    </>
  );
}
