import type { Scene } from "../link/messages";

const KINDS = new Map([
  ["llm_call", "model"],
  ["tool_call", "tool"],
  ["memory_call", "memory"],
  ["http_call", "http"],
  ["agent", "agent"],
  ["message", "message"],
]);

export const kindName = (kind: string) => KINDS.get(kind) ?? kind;

/** A log may have kinds of its own, and recorded text must not choose a class. */
export const kindClass = (kind: string) => `k-${KINDS.get(kind) ?? "other"}`;

export const shortId = (id: string) => id.slice(0, 8);

// toLocaleString would make one of these for each number, which a scrub would feel.
const WHOLE = new Intl.NumberFormat("en");
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const SMALL = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });

export const whole = (count: number) => WHOLE.format(Math.round(count));

export const compact = (count: number) => COMPACT.format(count).replace("K", "k");

export const counted = (count: number, noun: string) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

export function seconds(time: number | null): string {
  if (time == null) return "";
  if (time < 0.01) return `${Number((time * 1000).toFixed(1))} ms`;
  if (time < 1) return `${Math.round(time * 1000)} ms`;
  if (time < 60) return `${Number(time.toFixed(time < 10 ? 2 : 1))} s`;
  if (time < 3600) return `${Math.floor(time / 60)} min ${Math.floor(time % 60)} s`;
  return `${Math.floor(time / 3600)} h ${Math.floor((time % 3600) / 60)} min`;
}

export function dollars(cost: number | null): string {
  if (cost == null) return "";
  return `$${cost >= 0.1 || cost === 0 ? cost.toFixed(2) : SMALL.format(cost)}`;
}

export const clock = (epoch: number) => new Date(epoch * 1000).toLocaleTimeString("en-GB");

export const runName = (run: { id: string; name: string | null }) => run.name ?? shortId(run.id);

export const nameIn = ({ home }: Scene, id: string) => (home?.id === id ? runName(home) : shortId(id));

export const capitalised = (word: string) => word.charAt(0).toUpperCase() + word.slice(1);

export function bytes(size: number): string {
  if (size < 1000) return `${size} B`;
  const [scaled, unit] = size < 999_500 ? [size / 1e3, "KB"] : [size / 1e6, "MB"];
  return `${scaled < 10 ? scaled.toFixed(1) : whole(scaled)} ${unit}`;
}

const ESCAPES: Record<string, string> = { "\n": "\\n", "\r": "\\r" };

/** Spells out the characters that cannot be seen, or that would turn the text around. A tab stays. */
export function visible(text: string): string {
  return text.replace(/(?!\t)[\p{Cc}\p{Bidi_Control}\u200b\u2028\u2029\ufeff]/gu, (character) => {
    const code = character.charCodeAt(0);
    const [letter, digits] = code < 256 ? ["x", 2] : ["u", 4];
    return ESCAPES[character] ?? `\\${letter}${code.toString(16).padStart(digits, "0")}`;
  });
}
