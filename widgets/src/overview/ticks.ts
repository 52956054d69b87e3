import type { Span } from "../link/messages";

const CLOCK_GAPS = [15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600];

/** The next larger of 1, 2 and 5 times a power of ten. */
export function roundGap(rough: number): number {
  const unit = 10 ** Math.floor(Math.log10(rough));
  return unit * ([1, 2, 5].find((times) => unit * times >= rough) ?? 10);
}

export function ticks([low, high]: Span, least: number, isTime = false): number[] {
  const rough = Math.max((high - low) / 6, least);
  const gap = (isTime && rough > 10 && CLOCK_GAPS.find((each) => each >= rough)) || roundGap(rough);
  const first = Math.ceil(low / gap);
  return Array.from({ length: 7 }, (_, at) => (first + at) * gap).filter(
    (at) => at < high - (high - low) / 10,
  );
}
