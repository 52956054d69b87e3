import { useEffect, useState } from "preact/hooks";

/** A notebook that is served over plain HTTP, or in a frame, has no clipboard object. */
async function copy(text: string, beside: HTMLElement): Promise<void> {
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    const box = Object.assign(document.createElement("textarea"), { value: text });
    box.style.position = "fixed";
    beside.after(box);
    box.select();
    const done = document.execCommand("copy");
    box.remove();
    beside.focus();
    if (!done) throw new Error("The browser has refused.");
  }
}

/** `text` is a function where the whole of it has yet to be fetched. */
export function Copy({ text }: { text: string | (() => Promise<string>) }) {
  const [said, say] = useState("");
  useEffect(() => {
    const timer = said ? setTimeout(() => say(""), 2000) : undefined;
    return () => clearTimeout(timer);
  }, [said]);
  async function onClick(event: MouseEvent) {
    const button = event.currentTarget as HTMLElement;
    try {
      await copy(typeof text === "string" ? text : await text(), button);
      say("Copied");
    } catch {
      say("Not copied");
    }
  }
  return (
    <button type="button" class="quiet" onClick={onClick}>
      {said || "Copy"}
    </button>
  );
}
