import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { useView } from "./link/context";
import { lazyView } from "./link/lazy";
import { counted, dollars, seconds, shortId } from "./parts/format";
import { Icon } from "./parts/Icon";
import { playground } from "./playground/part";

const NameForm = lazyView(playground, "NameForm");
const NoteForm = lazyView(playground, "NoteForm");

function Remarks() {
  const { remarks = [] } = useView().head;
  if (!remarks.length) return null;
  return (
    <ul class="notice run-remarks" aria-label="Notes and scores">
      {remarks.map(({ score, text, who, when }, at) => (
        <li
          key={at}
          class={score ? "look" : "said"}
          title={`${who}, ${new Date(when * 1000).toLocaleString()}`}
        >
          {score ? `${score} ` : <span class="dim">{who} </span>}
          {score ? <b>{text}</b> : text}
        </li>
      ))}
    </ul>
  );
}

export function Header({ children }: { children?: ComponentChildren }) {
  const { client, forkable, head, scene, show } = useView();
  const [form, setForm] = useState("");
  const toggle = (name: string) => setForm(form === name ? "" : name);
  const { home } = scene;
  const name = head.title ?? `${head.parent ? "branch" : "run"} ${shortId(head.id)}`;
  const facts = [
    counted(head.recorded, "step"),
    seconds(head.duration),
    head.tokens > 0 && counted(head.tokens, "token"),
    head.cost != null && `${head.unpriced ? "at least " : ""}${dollars(head.cost)}`,
  ];
  return (
    <>
      <header>
        {home && (
          <button type="button" class="quiet" disabled={scene.busy} onClick={() => show(home.id)}>
            <Icon name="back" />
            {home.name ?? scene.label}
          </button>
        )}
        <strong title={head.id}>{name}</strong>
        {forkable && (
          <button
            type="button"
            class="quiet rename"
            aria-label="Rename"
            title="Rename"
            onClick={() => toggle("name")}
          >
            <Icon name="edit" />
          </button>
        )}
        <span class={`status ${head.status}`}>{head.status}</span>
        <span class="facts">{facts.filter(Boolean).join(" · ")}</span>
        {!client.readOnly && (
          <button type="button" class="quiet" aria-expanded={form === "note"} onClick={() => toggle("note")}>
            <Icon name="plus" />
            Note
          </button>
        )}
        {children}
      </header>
      {form === "name" && <NameForm key={head.id} close={() => setForm("")} />}
      {form === "note" && <NoteForm key={head.id} close={() => setForm("")} />}
      <Remarks />
    </>
  );
}
