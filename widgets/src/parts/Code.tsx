import { useRef, useState } from "preact/hooks";

export function Code({ code }: { code: string }) {
  const text = useRef<HTMLElement>(null);
  const [copied, setCopied] = useState("");
  async function copy() {
    try {
      await navigator.clipboard.writeText(code);
      setCopied(code);
    } catch {
      // No clipboard in this frame: the user's own copy key will do.
      if (text.current) getSelection()?.selectAllChildren(text.current);
    }
  }
  return (
    <div class="python">
      <code ref={text}>{code}</code>
      <button type="button" class="quiet" onClick={copy}>
        {copied === code ? "Copied" : "Copy"}
      </button>
    </div>
  );
}
