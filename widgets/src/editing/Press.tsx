import type { ComponentChildren } from "preact";
import { useDrafts } from "./drafts";

interface Props {
  class?: string;
  title?: string;
  disabled?: boolean;
  onPress(): void;
  children: ComponentChildren;
}

/** A button that may cost money. The second click of a double click could land on the next such button. */
export function Press({ disabled, onPress, ...rest }: Props) {
  const { busy } = useDrafts();
  return (
    <button
      type="button"
      disabled={busy || disabled}
      onClick={(click) => click.detail < 2 && onPress()}
      {...rest}
    />
  );
}
