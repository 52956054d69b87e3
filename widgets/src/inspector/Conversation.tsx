import { useState } from "preact/hooks";
import { useAnswer } from "../link/context";
import type { ShownConversation, ShownMessage } from "../link/messages";
import { counted } from "../parts/format";
import { Picture } from "../parts/Picture";

const PAGE = 20;
const FEW = 6;

interface BubbleProps {
  index: number;
  at: number;
  message: ShownMessage;
  mark?: "new" | "reply";
}

function Bubble({ index, at, message, mark }: BubbleProps) {
  const [opened, open] = useState(false);
  const full = useAnswer("message", opened || message.images.includes("") ? { index, at } : null);
  const { role, content, calls, images, more } = full.value ?? message;
  return (
    <li class={`message ${mark ?? ""}`}>
      <span class="role">{mark === "reply" ? "reply" : role}</span>
      <div>
        {content && <p class={role === "tool" ? "mono" : undefined}>{content}</p>}
        {calls.map(([name, args], n) => (
          <p key={n} class="mono">
            <b class="k-tool ink">{name}</b>({args})
          </p>
        ))}
        {images.map((url, n) => (
          <Picture key={n} url={url} />
        ))}
        {full.error && <p class="problem">{full.error}</p>}
        {more && (
          <button type="button" class="link" onClick={() => open(true)}>
            Show all
          </button>
        )}
      </div>
      {mark === "new" && <span class="look new">new</span>}
    </li>
  );
}

function Earlier({
  index,
  start,
  stop,
  talk,
}: {
  index: number;
  start: number;
  stop: number;
  talk: ShownConversation;
}) {
  const { value = [], error } = useAnswer("earlier", { index, start, stop });
  if (error) return <li class="problem">{error}</li>;
  return (
    <>
      {value.map((message, n) => (
        <Bubble key={n} index={index} at={start + n} message={message} mark={markOf(talk, start + n)} />
      ))}
    </>
  );
}

const markOf = (talk: ShownConversation, at: number) => (talk.fresh.includes(at) ? "new" : undefined);

/** The first message, then what is new, then the reply. What lies between opens on request. */
export function Conversation({
  index,
  talk,
  pending,
}: {
  index: number;
  talk: ShownConversation;
  pending?: string;
}) {
  const sent = talk.total - talk.last.length;
  const firstNew = talk.base == null ? 1 : (talk.fresh.find((at) => at > 0) ?? talk.total - 1);
  const [from, setFrom] = useState(talk.total <= FEW ? 1 : Math.max(firstNew, sent, 1));
  const pages: [number, number][] = [];
  for (let stop = sent; stop > from; stop -= PAGE) pages.unshift([Math.max(stop - PAGE, 1), stop]);
  const hidden = (pages[0]?.[0] ?? from) - 1;
  const { reply } = talk;
  return (
    <ol class="conversation" aria-label="Conversation">
      <Bubble index={index} at={0} message={talk.first} mark={markOf(talk, 0)} />
      {hidden > 0 && (
        <li class="gap">
          <button type="button" class="link" onClick={() => setFrom(Math.max(hidden + 1 - PAGE, 1))}>
            {counted(hidden, "earlier message")}
          </button>
        </li>
      )}
      {pages.map(([start, stop]) => (
        <Earlier key={stop} index={index} start={start} stop={stop} talk={talk} />
      ))}
      {talk.last.map(
        (message, n) =>
          sent + n >= from && (
            <Bubble
              key={sent + n}
              index={index}
              at={sent + n}
              message={message}
              mark={markOf(talk, sent + n)}
            />
          ),
      )}
      {(reply.content || reply.calls.length > 0) && (
        <Bubble index={index} at={talk.total} message={reply} mark="reply" />
      )}
      {pending && <li class="gap dim">{pending}</li>}
    </ol>
  );
}
