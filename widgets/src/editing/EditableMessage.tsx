import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { useView } from "../link/context";
import { lazyView } from "../link/lazy";
import { Icon } from "../parts/Icon";
import { playground } from "../playground/part";
import { useDrafts } from "./drafts";

const Rewriting = lazyView(playground, "Rewriting");

interface Props {
  /** The model call. */
  index: number;
  /** The message's position in what the call was sent. The reply is the one after the last. */
  at: number;
  role: string;
  children: ComponentChildren;
}

/** A message's body, which a text box takes the place of for as long as it is being edited. */
export function EditableMessage({ index, at, role, children }: Props) {
  const { client, head } = useView();
  const { prompt, round } = useDrafts(index);
  const [openedIn, open] = useState("");
  // Whatever discards the drafts closes the box.
  const place = `${head.id} ${index} ${round}`;
  if (client.readOnly) return <>{children}</>;
  if (openedIn === place || prompt.messages.some((each) => each.at === at))
    return (
      <Rewriting
        key={place}
        index={index}
        at={at}
        author={role}
        focused={openedIn === place}
        setOpen={(isOpen) => open(isOpen ? place : "")}
      />
    );
  return (
    <div class="editable">
      <button
        type="button"
        class="quiet rewrite"
        aria-label={`Edit message ${at}`}
        onClick={() => open(place)}
      >
        <Icon name="edit" />
        Edit
      </button>
      {children}
    </div>
  );
}
