const PATHS = {
  back: "M10 3.5 5.5 8l4.5 4.5",
  next: "M6 3.5 10.5 8 6 12.5",
  play: "M5 3.2v9.6L12.5 8z",
  pause: "M5.5 3.5v9m5-9v9",
  plus: "M3.5 8h9M8 3.5v9",
  minus: "M3.5 8h9",
  close: "m4.5 4.5 7 7m0-7-7 7",
  fit: "M2.5 4v8m11-8v8M5 8h6",
  edit: "m3 13 .6-3L11 2.6 13.4 5 6 12.4z",
  fork: "M4.5 2.5v11m0-3c0-3.5 7-1.5 7-6M9.5 6l2-2 2 2",
};

type Name = keyof typeof PATHS;

export function Icon({ name }: { name: Name }) {
  return (
    <svg class={`icon ${name}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}

interface Props {
  icon: Name;
  label: string;
  disabled?: boolean;
  onClick(): void;
}

export function IconButton({ icon, label, ...rest }: Props) {
  return (
    <button type="button" class="quiet square" aria-label={label} title={label} {...rest}>
      <Icon name={icon} />
    </button>
  );
}
