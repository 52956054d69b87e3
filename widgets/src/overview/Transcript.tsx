import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { useAbout } from "../about";
import { Message } from "../inspector/Message";
import { Result } from "../inspector/Result";
import { useAnswer, useView } from "../link/context";
import { type Said, STEPS_PER_TRANSCRIPT } from "../link/messages";
import { Await } from "../parts/Await";
import { whole } from "../parts/format";

interface Props {
  /** Leaves for a view that has the inspector. */
  onOpen(): void;
}

function Line({ said, onOpen }: Props & { said: Said }) {
  const { select } = useView();
  const { speakers, roles } = useAbout();
  const { index, speaker, message, reply } = said;
  const isNamed = speakers.length > 1 && speakers.includes(speaker);
  const failed = message.role === "error" && said.at == null;
  function open() {
    select(index);
    onOpen();
  }
  return (
    <Message
      index={index}
      at={said.at}
      root={said.root}
      message={message}
      label={reply && isNamed ? speaker : undefined}
      // A simulated user's words are set like a real one's.
      mark={
        failed ? "failed" : reply && !(speaker === "user" && roles.includes(speaker)) ? "reply" : undefined
      }
      folded={message.role === "system"}
      aside={
        <>
          {isNamed && !reply && (
            <span class="dim">
              {failed ? "in" : "to"} {speaker}
            </span>
          )}
          {message.role !== "system" && (
            <button type="button" class="link" data-step={index} onClick={open}>
              step {index}
            </button>
          )}
        </>
      }
    />
  );
}

interface PageProps extends Props {
  page: number;
  speaker: string;
  /** Given to the last page. It is called when its end comes near. */
  onEnd?(): void;
  /** The step to scroll to. */
  focus: number | null;
}

function Page({ page, speaker, onEnd, focus, onOpen }: PageProps) {
  const asked = useAnswer("transcript", { page });
  const box = useRef<HTMLOListElement>(null);
  const end = useRef<HTMLDivElement>(null);
  const isLoaded = !!asked.value;
  useLayoutEffect(() => {
    const panel = box.current?.closest(".talk");
    const links = [...(box.current?.querySelectorAll<HTMLElement>("[data-step]") ?? [])];
    const link = focus ? (links.find((each) => Number(each.dataset.step) >= focus) ?? links.at(-1)) : null;
    if (panel && link)
      panel.scrollTop += link.getBoundingClientRect().top - panel.getBoundingClientRect().top - 40;
  }, [isLoaded]);
  useEffect(() => {
    if (!onEnd || !end.current) return;
    const near = { root: end.current.closest(".talk"), rootMargin: "600px" };
    const observer = new IntersectionObserver(
      (seen) => seen.some((each) => each.isIntersecting) && onEnd(),
      near,
    );
    observer.observe(end.current);
    return () => observer.disconnect();
  }, [isLoaded, !onEnd]);
  return (
    <Await asked={asked}>
      {(all) => (
        <>
          <ol ref={box}>
            {all.map(
              (said, at) =>
                (speaker ? said.speaker === speaker : !said.echo) && (
                  <Line key={at} said={said} onOpen={onOpen} />
                ),
            )}
          </ol>
          <div ref={end} />
        </>
      )}
    </Await>
  );
}

/** The whole run as one conversation. It opens at the selected step, and loads more as it is scrolled. */
export function Transcript({ onOpen }: Props) {
  const { head, step } = useView();
  const { speakers } = useAbout();
  const [speaker, setSpeaker] = useState("");
  const [focus, setFocus] = useState(step);
  const [jumps, setJumps] = useState(0);
  const home = Math.floor(focus / STEPS_PER_TRANSCRIPT);
  const [[first, last], setPages] = useState([home, home]);
  const final = Math.floor((head.count - 1) / STEPS_PER_TRANSCRIPT);
  function jump(index: number) {
    const page = Math.floor(index / STEPS_PER_TRANSCRIPT);
    setFocus(index);
    setJumps(jumps + 1);
    setPages([page, page]);
  }
  return (
    <section class="transcript" aria-label="The run as a conversation">
      <div class="controls">
        <span class="dim">Each message once, where a model first saw or wrote it.</span>
        {speakers.length > 1 && (
          <select
            aria-label="Whose"
            value={speaker}
            onChange={(event) => setSpeaker(event.currentTarget.value)}
          >
            <option value="">Everybody</option>
            {speakers.map((name) => (
              <option key={name}>{name}</option>
            ))}
          </select>
        )}
        <button type="button" onClick={() => jump(0)}>
          Start
        </button>
        <button type="button" onClick={() => jump(head.count - 1)}>
          End
        </button>
      </div>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it */}
      <div class="talk" tabIndex={0} key={jumps}>
        {first > 0 && (
          <p class="gap">
            <button type="button" class="link" onClick={() => setPages([first - 1, last])}>
              Before step {whole(first * STEPS_PER_TRANSCRIPT)}
            </button>
          </p>
        )}
        {Array.from({ length: last - first + 1 }, (_, at) => first + at).map((page) => (
          <Page
            key={page}
            page={page}
            speaker={speaker}
            focus={page === home ? focus : null}
            onOpen={onOpen}
            onEnd={page === last && last < final ? () => setPages(([from]) => [from, page + 1]) : undefined}
          />
        ))}
        {last >= final && head.result && <Result />}
      </div>
    </section>
  );
}
