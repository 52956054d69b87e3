import { useState } from "preact/hooks";
import { useDrafts } from "../editing/drafts";
import { useView } from "../link/context";
import type { CallSettings } from "../link/messages";

/** The model and the parameters. A field that is left empty keeps what was recorded. */
export function Fields({ index, settings }: { index: number; settings: CallSettings }) {
  const { forkable } = useView();
  const { prompt, typePrompt } = useDrafts(index);
  const [added, setAdded] = useState<string[]>([]);
  const [recorded, typed] = [new Map(settings.params), new Map(prompt.params)];
  const names = [...new Set([...recorded.keys(), ...added, ...typed.keys()])];

  function type(name: string, text: string) {
    if (!recorded.has(name) && !added.includes(name)) setAdded([...added, name]);
    typePrompt(({ params = [] }) => ({
      params: [
        ...params.filter(([other]) => other !== name),
        ...(text ? [[name, text] as [string, string]] : []),
      ],
    }));
  }

  function add(box: HTMLInputElement) {
    const name = box.value.trim();
    if (name) setAdded([...added, name]);
    box.value = "";
  }

  const whose = settings.role ? `of the role ${settings.role}` : "to a model";
  return (
    <fieldset class="fields" aria-label="Model and parameters">
      <label class="wide">
        model
        <input
          placeholder={settings.model}
          value={prompt.model ?? ""}
          spellcheck={false}
          onInput={({ currentTarget: { value } }) => typePrompt(() => ({ model: value }))}
        />
      </label>
      {names.map((name) => (
        <label key={name}>
          {name}
          <input
            placeholder={recorded.get(name) || "not set"}
            value={typed.get(name) ?? ""}
            onInput={(event) => type(name, event.currentTarget.value)}
          />
        </label>
      ))}
      <label>
        another
        <input
          aria-label="Name of another parameter"
          placeholder="its name"
          onChange={(event) => add(event.currentTarget)}
        />
      </label>
      {forkable && <p class="dim">In a fork, these hold for each call {whose} from here on.</p>}
    </fieldset>
  );
}
