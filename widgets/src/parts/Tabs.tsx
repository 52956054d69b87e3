interface Props {
  label: string;
  names: string[];
  value: string;
  set(name: string): void;
  /** The names that get a dot. */
  marked?: string[];
  small?: boolean;
}

export function Tabs({ label, names, value, set, marked = [], small }: Props) {
  function onKeyDown(event: KeyboardEvent) {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!by) return;
    const next = (names.indexOf(value) + by + names.length) % names.length;
    set(names[next] as string);
    ((event.currentTarget as HTMLElement).children[next] as HTMLElement).focus();
    event.preventDefault();
  }
  return (
    <div class={small ? "segments" : "tabs"} role="tablist" aria-label={label} onKeyDown={onKeyDown}>
      {names.map((name) => (
        <button
          key={name}
          type="button"
          role="tab"
          class={marked.includes(name) ? "marked" : undefined}
          aria-selected={name === value}
          tabIndex={name === value ? 0 : -1}
          onClick={() => set(name)}
        >
          {name}
        </button>
      ))}
    </div>
  );
}
