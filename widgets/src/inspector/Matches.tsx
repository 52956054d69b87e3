import type { RefObject } from "preact";
import { useEffect, useState } from "preact/hooks";
import { IconButton } from "../parts/Icon";

/** Brings the first marked match of a panel into view, and steps through the others. Key it by what is shown. */
export function Matches({ panel }: { panel: RefObject<HTMLElement | null> }) {
  const [marks, setMarks] = useState<HTMLElement[]>([]);
  const [chosen, choose] = useState<number | null>(null);
  useEffect(() => {
    const box = panel.current;
    if (!box) return;
    // The text that holds a match may come later, and push an earlier match down.
    function read() {
      const found = [...(box as HTMLElement).querySelectorAll("mark")];
      setMarks((old) =>
        old.length === found.length && old.every((mark, at) => mark === found[at]) ? old : found,
      );
    }
    const observer = new MutationObserver(read);
    observer.observe(box, { childList: true, subtree: true });
    read();
    return () => observer.disconnect();
  }, []);
  const isNew = (mark: HTMLElement) => mark.closest(".message.new, .message.reply");
  const at = Math.min(chosen ?? Math.max(marks.findIndex(isNew), 0), marks.length - 1);
  const mark = marks[at];
  useEffect(() => {
    const box = panel.current;
    if (!box || !mark) return;
    // scrollIntoView would move the notebook as well.
    const offset = mark.getBoundingClientRect().top - box.getBoundingClientRect().top;
    if (offset < 0 || offset > box.clientHeight - 60) box.scrollTop += offset - box.clientHeight / 3;
    mark.classList.add("current");
    return () => mark.classList.remove("current");
  }, [mark]);
  if (marks.length < 2) return null;
  return (
    <div class="in-step">
      {at + 1} of {marks.length} here
      <IconButton icon="back" label="Previous match here" onClick={() => choose((at || marks.length) - 1)} />
      <IconButton icon="next" label="Next match here" onClick={() => choose((at + 1) % marks.length)} />
    </div>
  );
}
