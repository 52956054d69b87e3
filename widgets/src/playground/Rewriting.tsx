import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useDrafts } from "../editing/drafts";
import { useAnswer, useView } from "../link/context";
import type { EditableMessage } from "../link/messages";
import { Await } from "../parts/Await";
import { Tabs } from "../parts/Tabs";

const SCOPES = ["This call", "From here on"];

interface Props {
  index: number;
  at: number;
  /** The message's role. */
  author: string;
  /** It has just been opened, and has not come back into view with a draft. */
  focused: boolean;
  setOpen(open: boolean): void;
}

interface BoxProps {
  label: string;
  text: string;
  mono: boolean;
  focused: boolean;
  onInput(text: string): void;
}

/** A text box as tall as its text, up to the height that the style sheet gives. */
function Box({ label, text, mono, focused, onInput }: BoxProps) {
  const box = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => {
    const { current } = box;
    if (current && current.scrollHeight > current.clientHeight)
      current.style.height = `${current.scrollHeight + 2}px`;
  }, [text]);
  useLayoutEffect(() => {
    if (!focused) return;
    box.current?.setSelectionRange(0, 0);
    box.current?.focus();
  }, []);
  return (
    <textarea
      ref={box}
      class={mono ? "mono" : undefined}
      aria-label={label}
      rows={2}
      spellcheck={false}
      value={text}
      onInput={(event) => onInput(event.currentTarget.value)}
    />
  );
}

function Editor({ index, at, author, focused, setOpen, message }: Props & { message: EditableMessage }) {
  const { forkable } = useView();
  const { prompt, typePrompt } = useDrafts(index);
  const draft = prompt.messages.find((each) => each.at === at);
  const recorded = message.parts.map((part) => part.replace(/\r\n?/g, "\n"));
  const parts = draft?.parts ?? recorded;
  // A system prompt is mostly rewritten for good, and any other message to see what one call makes of it.
  const [chosen, setOnward] = useState(author === "system" && !message.refusal);
  const onward = draft?.onward ?? chosen;
  const [refused, setRefused] = useState(false);

  function put(parts: string[], onward: boolean) {
    const isEdited = parts.some((part, n) => part !== recorded[n]);
    typePrompt(({ messages }) => ({
      messages: [...messages.filter((each) => each.at !== at), ...(isEdited ? [{ at, parts, onward }] : [])],
    }));
  }

  function type(position: number, text: string) {
    setOpen(true);
    setOnward(onward);
    put(parts.with(position, text), onward);
  }

  function choose(scope: string) {
    const wanted = scope === SCOPES[1];
    setRefused(wanted && !!message.refusal);
    if (wanted && message.refusal) return;
    setOnward(wanted);
    put(parts, wanted);
  }

  function revert() {
    put(recorded, onward);
    setOpen(false);
  }

  const ofAReply = forkable ? "A fork takes this as the reply, and the model is not asked." : "";
  const ofAMessage = onward ? message.reach : "Later calls get the message as the agent has it.";
  return (
    <>
      <div class="scope">
        {!message.isReply && (
          <Tabs
            small
            label="How far the edit reaches"
            names={SCOPES}
            value={SCOPES[+onward] ?? ""}
            set={choose}
          />
        )}
        <span class={refused ? "problem" : "dim"} role={refused ? "alert" : undefined}>
          {refused ? message.refusal : message.isReply ? ofAReply : ofAMessage}
        </span>
        <button type="button" class="quiet" onClick={revert}>
          {draft ? "Revert" : "Close"}
        </button>
      </div>
      {parts.map((part, n) => (
        <div key={n}>
          {n > 0 && <b class="mono k-tool ink">{message.calls[n - 1]}</b>}
          <Box
            label={n ? `Arguments of ${message.calls[n - 1]}` : `Text of message ${at}`}
            text={part}
            mono={n > 0 || author === "tool"}
            focused={focused && n === (recorded[0] || parts.length === 1 ? 0 : 1)}
            onInput={(text) => type(n, text)}
          />
        </div>
      ))}
    </>
  );
}

/** A message in text boxes, where it stands in the conversation. */
export function Rewriting(props: Props) {
  const asked = useAnswer("editable_message", { index: props.index, at: props.at });
  return (
    <div class="rewriting">
      <Await asked={asked}>{(message) => <Editor {...props} message={message} />}</Await>
    </div>
  );
}
