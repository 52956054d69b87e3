import type { ComponentChildren } from "preact";
import { useEffect, useMemo, useRef } from "preact/hooks";
import { useView } from "../link/context";
import type { Mark, Marks, Span } from "../link/messages";
import { kindClass, kindName } from "../parts/format";
import { IconButton } from "../parts/Icon";

const ROW = 22;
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
  children: ComponentChildren;
}

/** Gives calls that overlap in one lane a row each. Returns each mark's row, and each lane's first. */
function stack({ lanes, marks, merged }: Marks) {
  const ends = lanes.map((): number[] => []);
  const within = marks.map(([, lane, from, to]) => {
    const rows = ends[lane] ?? [];
    const free = merged ? 0 : rows.findIndex((end) => end <= from + 2e-5);
    const row = free >= 0 ? free : Math.min(rows.length, MOST_ROWS - 1);
    rows[row] = Math.max(rows[row] ?? 0, to);
    return row;
  });
  const tops = [0];
  for (const rows of ends) tops.push((tops.at(-1) ?? 0) + Math.max(rows.length, 1));
  return { tops, rows: marks.map((mark, at) => (tops[mark[1]] ?? 0) + (within[at] ?? 0)) };
}

function ticks([low, high]: Span, least: number): number[] {
  const rough = Math.max((high - low) / 6, least);
  const unit = 10 ** Math.floor(Math.log10(rough));
  const gap = unit * ([1, 2, 5].find((times) => unit * times >= rough) ?? 10);
  const first = Math.ceil(low / gap);
  return Array.from({ length: 7 }, (_, at) => (first + at) * gap).filter(
    (at) => at < high - (high - low) / 15,
  );
}

/** Bars on rows over a zoomable axis: the body of both the lanes and the flame view. */
export function Track({ marks, window, setWindow, extent, least, at, playhead, tick, children }: Props) {
  const { step, select } = useView();
  const [low, high] = window ?? marks.window;
  const width = high - low;
  const percent = (value: number) => (100 * (Math.min(Math.max(value, low), high) - low)) / width;
  const { tops, rows } = useMemo(() => stack(marks), [marks]);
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
    const value = valueAt(event);
    const distance = ([, , from, to]: Mark) => Math.max(from - value, value - to, 0);
    const nearest = marks.marks.toSorted((a, b) => distance(a) - distance(b))[0];
    if (hit) select(Number(hit));
    else if (nearest) select(nearest[0]);
  }

  const box = ([, , from, to, , look]: Mark, n: number) => ({
    left: `${percent(from)}%`,
    width: `${percent(look === "running" && to === from ? high : to) - percent(from)}%`,
    top: `${(rows[n] ?? 0) * ROW}px`,
  });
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
                title={`${index} ${name || kindName(kind)} (${look})`}
                style={box(mark, n)}
              >
                {(to - from) / width > 0.035 && name}
              </div>
            )
          );
        })}
      </div>
    ),
    [marks, low, high],
  );
  const chosen = marks.marks.findIndex((mark) => mark[0] === step && inView(mark));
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
            <div
              key={lane}
              title={name}
              style={{ height: `${((tops[lane + 1] ?? 0) - (tops[lane] ?? 0)) * ROW}px` }}
            >
              {name}
            </div>
          ))}
        </div>
        {/* The slider and the list do the same from the keyboard. */}
        <div
          class={`bars${marks.marks.length > 150 ? " dense" : ""}${window ? " zoomed" : ""}`}
          aria-hidden="true"
          style={{ height: `${(tops.at(-1) ?? 0) * ROW + 18}px` }}
          onWheel={onWheel}
          onPointerDown={(event) => {
            drag.current = { x: event.clientX, low, moved: false };
          }}
          onPointerMove={onPointerMove}
          onClick={(event) => drag.current?.moved || pick(event)}
        >
          {ticks([low, high], least).map((value) => (
            <span key={value} class="tick" style={{ left: `${percent(value)}%` }}>
              {tick(value, width)}
            </span>
          ))}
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
