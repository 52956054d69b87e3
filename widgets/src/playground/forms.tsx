// The forms under the header.
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { useView } from "../link/context";

export const focus = (box: HTMLElement | null) => box?.focus();

interface Props {
  close(): void;
}

interface FormProps extends Props {
  label: string;
  save(): Promise<unknown>;
  children: ComponentChildren;
}

function Form({ label, save, close, children }: FormProps) {
  const [problem, setProblem] = useState("");
  const [saving, setSaving] = useState(false);
  function onSubmit(event: Event) {
    event.preventDefault();
    if (saving) return;
    setSaving(true);
    save().then(close, (error: Error) => {
      setProblem(error.message);
      setSaving(false);
    });
  }
  function onKeyDown(event: KeyboardEvent) {
    if (event.key === "Escape") close();
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) onSubmit(event);
  }
  return (
    <form class="notice form" aria-label={label} onSubmit={onSubmit} onKeyDown={onKeyDown}>
      {children}
      <button type="submit" class="primary" disabled={saving}>
        {label}
      </button>
      <button type="button" onClick={close}>
        Cancel
      </button>
      {problem && <p class="problem">{problem}</p>}
    </form>
  );
}

export function NameForm({ close }: Props) {
  const { client, head } = useView();
  const [name, setName] = useState(head.title ?? "");
  return (
    <Form label="Save the name" close={close} save={() => client.ask(head.id, "rename", { name })}>
      <input
        aria-label="Name"
        placeholder="A name that vcr.load finds"
        ref={focus}
        value={name}
        onInput={(event) => setName(event.currentTarget.value)}
      />
    </Form>
  );
}

export function NoteForm({ close }: Props) {
  const { client, head, step } = useView();
  const [text, setText] = useState("");
  const [onStep, setOnStep] = useState(false);
  const hasStep = step < head.recorded;
  const index = onStep && hasStep ? step : null;
  return (
    <Form label="Add the note" close={close} save={() => client.ask(head.id, "add_note", { text, index })}>
      <textarea
        aria-label="Note"
        rows={2}
        ref={focus}
        value={text}
        onInput={(event) => setText(event.currentTarget.value)}
      />
      <select
        aria-label="About"
        value={index == null ? "run" : "step"}
        onChange={(event) => setOnStep(event.currentTarget.value === "step")}
      >
        <option value="run">On the run</option>
        {hasStep && <option value="step">On step {step}</option>}
      </select>
    </Form>
  );
}
