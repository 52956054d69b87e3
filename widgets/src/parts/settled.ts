import { useEffect, useState } from "preact/hooks";

/** The text, once it has stayed the same for `ms`. */
export function useSettled(text: string, ms: number): string {
  const [settled, settle] = useState(text);
  useEffect(() => {
    const timer = setTimeout(() => settle(text), ms);
    return () => clearTimeout(timer);
  }, [text, ms]);
  return settled;
}
