import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { useAnswer, useView } from "../link/context";
import type { ShownMessage } from "../link/messages";
import { Clamp } from "../parts/Clamp";
import { Icon } from "../parts/Icon";
import { Marked } from "../parts/Marked";
import { Picture } from "../parts/Picture";
import { Rich } from "../parts/Rich";

const ONE_LINE = 160;

function ToolCall({ name, args }: { name: string; args: string }) {
  const title = (
    <b class="k-tool ink">
      <Marked text={name} />
    </b>
  );
  return args.length <= ONE_LINE ? (
    <p class="mono call">
      {title}(<Marked text={args} />)
    </p>
  ) : (
    <div class="call">
      <span class="mono">{title}</span>
      <Rich text={args} prose={false} />
    </div>
  );
}

interface Props {
  index: number;
  /** Where the whole of it is: at a position in that model call, or in one of the step's values. */
  at?: number | null;
  root?: string | null;
  message: ShownMessage;
  /** In place of its role. */
  label?: string;
  mark?: "new" | "reply" | "failed";
  /** A long one is only a line, until it is opened. */
  folded?: boolean;
  /** It holds what is sought, so all of it is shown. */
  hit?: boolean;
  aside?: ComponentChildren;
  wrap?(body: ComponentChildren): ComponentChildren;
}

export function Message({ index, at, root, message, label, mark, folded, hit, aside, wrap }: Props) {
  const { client, head } = useView();
  const [chosen, open] = useState<boolean | null>(null);
  const opened = chosen ?? !!hit;
  const wanted = (opened && message.more) || message.images.includes("");
  const full = useAnswer("message", wanted && at != null ? { index, at } : null);
  const value = useAnswer("whole", wanted && root ? { index, root } : null);
  const { role, calls, images, tool } = full.value ?? message;
  const content = value.value ?? full.value?.content ?? message.content;
  const folds = folded && (content.length > ONE_LINE || content.includes("\n"));
  const problem = full.error ?? value.error;

  async function whole() {
    if (at != null) return (await client.ask(head.id, "message", { index, at })).content;
    return root ? client.ask(head.id, "whole", { index, root }) : content;
  }

  const name = (
    <>
      <span class="role">{label ?? role}</span>
      {tool && <b class="mono k-tool ink">{tool}</b>}
      {aside}
    </>
  );
  const body = (
    <Clamp open={opened} onOpen={() => open(true)} more={message.more} height={mark === "reply" ? 600 : 120}>
      {content && <Rich text={content} prose={role !== "tool"} whole={message.more ? whole : undefined} />}
      {calls.map(([name, args], n) => (
        <ToolCall key={n} name={name} args={args} />
      ))}
      {images.map((url, n) => (
        <Picture key={n} url={url} />
      ))}
      {problem && <p class="problem">{problem}</p>}
    </Clamp>
  );
  return (
    <li class={`message ${mark ?? ""}`}>
      {folds ? (
        <button type="button" class="who" aria-expanded={opened} onClick={() => open(!opened)}>
          <Icon name="next" />
          {name}
          {!opened && <span class="start">{content.slice(0, 300)}</span>}
        </button>
      ) : (
        <div class="who">{name}</div>
      )}
      {(!folds || opened) && (wrap ? wrap(body) : body)}
    </li>
  );
}
