import { useState } from "preact/hooks";
import { useDrafts } from "../editing/drafts";
import { useAnswer, useView } from "../link/context";
import { CHILDREN_PER_PAGE, type ShownChange, type ValueNode } from "../link/messages";
import { Await } from "../parts/Await";
import { counted, whole } from "../parts/format";
import { Icon, IconButton } from "../parts/Icon";
import { Marked } from "../parts/Marked";
import { Picture } from "../parts/Picture";
import { Rich } from "../parts/Rich";

/** A longer text is set as a text, and no longer as a quoted value. */
const LONG = 200;

interface Place {
  index: number;
  root: string;
  changes?: ShownChange[];
  /** The trails to the parts that hold what is sought. They are opened. */
  hits?: number[][];
}

type Props = Place & { node: ValueNode; trail: number[] };

/** `added`, `changed` or `removed` for the value itself; `inside` if a part of it changed. */
function markOf(path: string, changes: ShownChange[] = []): string {
  const own = changes.find((change) => change.path === path);
  const inside = (change: ShownChange) =>
    change.path.startsWith(path) && ".[".includes(change.path.charAt(path.length));
  return own?.change ?? (changes.some(inside) ? "inside" : "");
}

const within = ({ hits = [], trail }: Props) =>
  hits.filter((hit) => trail.every((at, depth) => hit[depth] === at));

function Leaf(props: Props) {
  const { index, root, node, trail } = props;
  const { client, head } = useView();
  const [chosen, open] = useState(false);
  const opened = !!node.more && (chosen || within(props).length > 0);
  const full = useAnswer("text", opened || (node.image && !node.text) ? { index, root, trail } : null);
  const text = full.error ?? full.value ?? node.text;
  if (node.image) return <Picture url={text} />;
  const isText = node.length != null;
  const rest = node.more && !opened && (
    <button type="button" class="link" onClick={() => open(true)}>
      all {counted(node.length ?? 0, "character")}
    </button>
  );
  if (isText && text.length > LONG)
    return (
      <div class="value long">
        <Rich
          text={text}
          prose={false}
          whole={node.more ? () => client.ask(head.id, "text", { index, root, trail }) : undefined}
        />
        {rest}
      </div>
    );
  return (
    <span class={isText ? "value text" : node.size || node.idle ? "value dim" : "value atom"}>
      <Marked text={isText ? `"${text}"` : text} />
    </span>
  );
}

function Branch(props: Props) {
  const { node, root, trail, changes } = props;
  const { forkable } = useView();
  const { edit } = useDrafts();
  const mark = markOf(node.path, changes);
  const [chosen, choose] = useState<boolean | null>(null);
  const small =
    root === "state" ? mark === "inside" && (node.size ?? 0) <= 12 : !!node.children && trail.length < 2;
  const open = !!node.size && (chosen ?? (small || within(props).some((hit) => hit.length > trail.length)));
  const editable = forkable && !node.idle && (root === "state" || root === "input");
  return (
    <li>
      <div class={`node ${mark}${node.size ? " parent" : ""}`}>
        {node.size ? (
          <button type="button" class="key" aria-expanded={open} onClick={() => choose(!open)}>
            <Icon name="next" />
            <span>
              <Marked text={node.key} />
            </span>
          </button>
        ) : (
          <span class="key">
            <Marked text={node.key} />
          </span>
        )}
        {open ? (
          <span class="value dim">
            {node.type} of {whole(node.size ?? 0)}
          </span>
        ) : (
          <Leaf {...props} />
        )}
        {mark && <span class={`look ${mark}`}>{mark === "inside" ? "changed" : mark}</span>}
        {editable && (
          <IconButton icon="edit" label={`Edit ${node.path}`} onClick={() => edit(root, node.path)} />
        )}
      </div>
      {open && <Children {...props} />}
    </li>
  );
}

function Page({ start, ...props }: Props & { start: number }) {
  const { index, root, trail, node } = props;
  const sent =
    start < (node.children?.length ?? 0) ? node.children?.slice(start, start + CHILDREN_PER_PAGE) : undefined;
  const asked = useAnswer("nodes", sent ? null : { index, root, trail, start });
  const [idleShown, showIdle] = useState(false);
  if (asked.error) return <li class="dim">{asked.error}</li>;
  const nodes = sent ?? asked.value ?? [];
  const idle = trail.length || idleShown ? [] : nodes.filter((child) => child.idle);
  return (
    <>
      {nodes.map(
        (child, at) =>
          !idle.includes(child) && (
            <Branch {...props} key={child.path} node={child} trail={[...trail, start + at]} />
          ),
      )}
      {idle.length > 0 && (
        <li class="more">
          <button type="button" class="link" onClick={() => showIdle(true)}>
            {counted(idle.length, "live object")}
          </button>
        </li>
      )}
    </>
  );
}

function Children(props: Props) {
  const size = props.node.size ?? 0;
  const [starts, setStarts] = useState([0]);
  const last = Math.floor((size - 1) / CHILDREN_PER_PAGE) * CHILDREN_PER_PAGE;
  const sought = within(props).map((hit) => hit[props.trail.length] ?? 0);
  const wanted = new Set([...starts, ...sought.map((at) => at - (at % CHILDREN_PER_PAGE))]);
  const shown = [...wanted].filter((start) => start < size).toSorted((a, b) => a - b);
  const offer = (start: number) =>
    start < size &&
    !shown.includes(start) && (
      <button type="button" class="link" onClick={() => setStarts([...shown, start])}>
        {whole(start)} to {whole(Math.min(start + CHILDREN_PER_PAGE, size) - 1)}
      </button>
    );
  return (
    <ul>
      {shown.map((start, at) => {
        const [next, end] = [
          start + CHILDREN_PER_PAGE,
          (shown[at + 1] ?? last + CHILDREN_PER_PAGE) - CHILDREN_PER_PAGE,
        ];
        return [
          <Page {...props} key={start} start={start} />,
          next <= end && (
            <li key={`after ${start}`} class="more">
              {offer(next)} {end > next && offer(end)}
            </li>
          ),
        ];
      })}
    </ul>
  );
}

export function Tree(props: Place & { node: ValueNode }) {
  const { node } = props;
  return (
    <div class="tree">
      {node.size && !["dict", "list"].includes(node.type) ? <span class="dim">{node.type}</span> : null}
      {node.size ? <Children {...props} trail={[]} /> : <Leaf {...props} trail={[]} />}
    </div>
  );
}

/** A tree that is fetched when its heading is opened. */
export function FoldedTree({ title, ...place }: Place & { title: string }) {
  const [open, setOpen] = useState(false);
  const asked = useAnswer("value", open ? { index: place.index, root: place.root } : null);
  return (
    <details onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{title}</summary>
      {open && <Await asked={asked}>{(node) => <Tree {...place} node={node} />}</Await>}
    </details>
  );
}
