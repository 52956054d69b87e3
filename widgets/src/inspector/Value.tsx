import { useState } from "preact/hooks";
import { useAnswer, useView } from "../link/context";
import type { ValueNode } from "../link/messages";
import { Await } from "../parts/Await";
import { Clamp } from "../parts/Clamp";
import { Copy } from "../parts/Copy";
import { Rich } from "../parts/Rich";
import { Tabs } from "../parts/Tabs";
import { Tree } from "./Tree";

interface Props {
  title: string;
  index: number;
  root: string;
  node: ValueNode;
  /** The trails to the parts that hold what is sought. */
  hits?: number[][];
  /** Whether a person or a model has written it, and no program. */
  prose?: boolean;
  /** All of it is shown from the start. */
  full?: boolean;
}

/** A short list of flat records reads best as the table that its JSON is shown as. */
const isRecords = ({ type, size = 0, children }: ValueNode) =>
  type === "list" &&
  size > 1 &&
  children?.length === size &&
  children.every((row) => row.type === "dict" && row.children?.every((cell) => !cell.size && !cell.image));

/** A text as it reads best. Any other value is a tree, or JSON on request. */
export function Value({ title, index, root, node, hits, prose = false, full }: Props) {
  const { client, head } = useView();
  const [chosenForm, setForm] = useState<string | null>(null);
  const form = chosenForm ?? (isRecords(node) && !hits?.length ? "JSON" : "Tree");
  const [chosen, open] = useState(!!full);
  const opened = chosen || !!hits?.length;
  const isText = !!node.length;
  const asked = useAnswer("whole", (isText ? opened && node.more : form === "JSON") ? { index, root } : null);
  const whole = () => client.ask(head.id, "whole", { index, root });
  return (
    <section class="shown" aria-label={title}>
      <div class="heading">
        <h4>{title}</h4>
        {!!node.size && (
          <>
            {form === "Tree" && <Copy text={whole} />}
            <Tabs small label={`${title} as`} names={["Tree", "JSON"]} value={form} set={setForm} />
          </>
        )}
      </div>
      {isText ? (
        <Clamp open={opened} onOpen={() => open(true)} more={node.more} height={260}>
          <Rich text={asked.value ?? node.text} prose={prose} whole={node.more ? whole : undefined} />
          {asked.error && <p class="problem">{asked.error}</p>}
        </Clamp>
      ) : form === "JSON" ? (
        <Await asked={asked}>{(text) => <Rich text={text} prose={false} />}</Await>
      ) : (
        <Tree index={index} root={root} node={node} hits={hits} />
      )}
    </section>
  );
}
