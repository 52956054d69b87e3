import { useSought } from "../link/context";

const MOST_MARKS = 500;

export const holds = (text: string, sought: string) =>
  !!sought && text.toLowerCase().includes(sought.toLowerCase());

/** A text with each match of the search marked. */
export function Marked({ text }: { text: string }) {
  const sought = useSought();
  if (!holds(text, sought)) return <>{text}</>;
  const pieces = text.split(new RegExp(`(${sought.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "iu"));
  return (
    <>
      {pieces.slice(0, 2 * MOST_MARKS).map((piece, at) => (at % 2 ? <mark key={at}>{piece}</mark> : piece))}
      {pieces.slice(2 * MOST_MARKS).join("")}
    </>
  );
}
