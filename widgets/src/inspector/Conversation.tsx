import { useState } from "preact/hooks";
import { EditableMessage } from "../editing/EditableMessage";
import { useAnswer } from "../link/context";
import type { ShownConversation, ShownMessage } from "../link/messages";
import { counted } from "../parts/format";
import { Message } from "./Message";

const PAGE = 20;
const FEW = 6;

interface Call {
  index: number;
  talk: ShownConversation;
  /** The positions of the messages that hold what is sought. */
  hits: number[];
}

function Bubble({ index, talk, hits, at, message }: Call & { at: number; message: ShownMessage }) {
  const isReply = at === talk.total;
  const isNew = talk.fresh.includes(at);
  const isOld = talk.base != null && !isNew;
  // The model's own last reply is new to the request, but not to the reader.
  const isKnown = message.role === "system" || (talk.base != null && message.role === "assistant");
  return (
    <Message
      index={index}
      at={at}
      message={message}
      label={isReply ? "reply" : undefined}
      mark={isReply ? "reply" : isNew ? "new" : undefined}
      folded={at < talk.total - 1 && (isOld || isKnown) && !message.calls.length && !message.images.length}
      hit={hits.includes(at)}
      aside={isNew && <span class="look new">new</span>}
      wrap={(body) => (
        <EditableMessage index={index} at={at} role={message.role}>
          {body}
        </EditableMessage>
      )}
    />
  );
}

function Earlier({ start, stop, ...call }: Call & { start: number; stop: number }) {
  const { value = [], error } = useAnswer("earlier", { index: call.index, start, stop });
  if (error) return <li class="problem">{error}</li>;
  return (
    <>
      {value.map((message, n) => (
        <Bubble key={start + n} {...call} at={start + n} message={message} />
      ))}
    </>
  );
}

/** What is new, and then the reply. The system prompt is a line, and the rest opens on request. */
export function Conversation({ pending, ...call }: Call & { pending?: string }) {
  const { talk, hits } = call;
  const sent = talk.total - talk.last.length;
  const firstNew = talk.base == null ? 1 : (talk.fresh.find((at) => at > 0) ?? talk.total - 1);
  const [asked, setFrom] = useState(talk.total <= FEW ? 1 : Math.max(firstNew, talk.total - 12, 1));
  const from = Math.min(asked, ...hits.filter((at) => at > 0));
  const pages: [number, number][] = [];
  for (let stop = sent; stop > from; stop -= PAGE) pages.unshift([Math.max(stop - PAGE, 1), stop]);
  const hidden = (pages[0]?.[0] ?? from) - 1;
  const { reply } = talk;
  return (
    <ol class="conversation" aria-label="Conversation">
      <Bubble {...call} at={0} message={talk.first} />
      {hidden > 0 && (
        <li class="gap">
          <button type="button" class="link" onClick={() => setFrom(Math.max(hidden + 1 - PAGE, 1))}>
            {counted(hidden, "earlier message")}
          </button>
        </li>
      )}
      {pages.map(([start, stop]) => (
        <Earlier key={stop} {...call} start={start} stop={stop} />
      ))}
      {talk.last.map(
        (message, n) =>
          sent + n >= from && <Bubble key={sent + n} {...call} at={sent + n} message={message} />,
      )}
      {(reply.content || reply.calls.length > 0) && <Bubble {...call} at={talk.total} message={reply} />}
      {pending && <li class="gap dim">{pending}</li>}
    </ol>
  );
}
