import { useMemo } from "preact/hooks";
import { json } from "../rich/json";
import { markdown } from "../rich/markdown";
import "../rich/rich.css";

interface Props {
  text: string;
  /** Whether it starts as JSON does. */
  isJson: boolean;
  /** Whether it is Markdown, if it is no JSON after all. */
  prose: boolean;
}

export function Formatted({ text, isJson, prose }: Props) {
  return useMemo(() => {
    try {
      const drawn = isJson ? (json(text) ?? (prose && markdown(text))) : markdown(text);
      if (drawn) return <div class="formatted">{drawn}</div>;
    } catch {
      // It is nested too deeply for the stack.
    }
    return <p class="raw mono">{text}</p>;
  }, [text, isJson, prose]);
}
