import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

interface Props {
  open: boolean;
  onOpen(): void;
  /** Whether there is more than the children, however short they are. */
  more?: boolean;
  /** In pixels. */
  height: number;
  children: ComponentChildren;
}

/** Shows the top of something long, with a button for the rest. It never scrolls: the panel does. */
export function Clamp({ open, onOpen, more, height, children }: Props) {
  const content = useRef<HTMLDivElement>(null);
  const [isTall, setTall] = useState(false);
  useLayoutEffect(() => {
    const box = content.current as HTMLElement;
    // To hide two lines behind a button would save nothing.
    const observer = new ResizeObserver(() => setTall(box.offsetHeight > height + 60));
    observer.observe(box);
    return () => observer.disconnect();
  }, [height]);
  const isCut = isTall && !open;
  return (
    <>
      <div style={isCut ? { maxHeight: `${height}px`, overflow: "clip" } : {}}>
        <div ref={content}>{children}</div>
      </div>
      {!open && (isTall || more) && (
        <div class={isCut ? "rest fading" : "rest"}>
          <button type="button" class="link" onClick={onOpen}>
            Show all
          </button>
        </div>
      )}
    </>
  );
}
