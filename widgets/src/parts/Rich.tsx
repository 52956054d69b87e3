import { useState } from "preact/hooks";
import { useSought } from "../link/context";
import { part, usePart } from "../link/lazy";
import { Copy } from "./Copy";
import { holds, Marked } from "./Marked";

const formatting = part(() => import("../lazy/formatted"));

/** A longer text would take seconds to lay out. */
const LONGEST = 200_000;
const JSON_START = /^\s*(\{\s*"|\[\s*[[{"\d-])/;
const ANY_MARKDOWN = /[*`|]|__|\]\(|https?:\/\/|^\s*(#+|>|[-+]|\d+[.)]) /m;
/** A fence, a table, or a heading with emphasis or a link after it. Source code and logs have none. */
const SURE_MARKDOWN = /^```|^\|? ?:?-{3,}:? ?\||^#{1,4} \S[\s\S]{0,2000}?(\s\*\*\w[^*\n]*\*\*|\]\(http)/m;

interface Props {
  text: string;
  /** False for what a program wrote, such as a tool's result. That stays raw unless it is JSON or clearly Markdown. */
  prose?: boolean;
  /** Fetches the whole text for the copy button, if `text` is only its start. */
  whole?: () => Promise<string>;
}

/** A recorded text as Markdown or JSON, with a switch to the raw text. It is raw until the library is there. */
export function Rich({ text, prose = true, whole }: Props) {
  const sought = useSought();
  const [chosen, choose] = useState<boolean | null>(null);
  const isJson = JSON_START.test(text);
  const hasFormat = text.length <= LONGEST && (isJson || ANY_MARKDOWN.test(text));
  // A match may lie in the markup, or across it.
  const raw =
    !hasFormat || (chosen ?? (holds(text, sought) || !(prose || isJson || SURE_MARKDOWN.test(text))));
  const { value: library, error } = usePart(formatting, !raw);
  return (
    <div class="rich">
      <span class="tools">
        {hasFormat && !error && (
          <button type="button" class="quiet" aria-pressed={raw} onClick={() => choose(!raw)}>
            Raw
          </button>
        )}
        <Copy text={whole ?? text} />
      </span>
      {library && !raw ? (
        <library.Formatted text={text} isJson={isJson} prose={prose} />
      ) : (
        <p class={prose && !isJson && !chosen ? "raw" : "raw mono"}>
          <Marked text={text} />
        </p>
      )}
    </div>
  );
}
