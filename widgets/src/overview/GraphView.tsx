import { useLayoutEffect, useRef } from "preact/hooks";
import { useAnswer, useView } from "../link/context";
import { GRAPH_STRIDE, type Graph } from "../link/messages";
import { Await } from "../parts/Await";
import { kindClass } from "../parts/format";

const ROW = 26;
const COLUMN = 40;
const EDGES = { call: "ran inside", data: "passed a value", fork: "branch" };

function Drawing({ graph: { nodes, edges, bands, rows, start, stop } }: { graph: Graph }) {
  const { client, head, step, select, show } = useView();
  const box = useRef<HTMLDivElement>(null);
  const columns = Math.max(stop - start, 1);
  const x = (at: number) => (nodes[at]?.step ?? 0) - start + 0.5;
  const y = (at: number) => ((nodes[at]?.row ?? 0) + 0.5) * ROW;
  // Before its fork point, a branch's steps are drawn in the run that made them.
  const isShared = (node: Graph["nodes"][number]) =>
    node.run === head.parent && node.step < (head.forkedAt ?? 0);
  const selected = nodes.findIndex((node) => node.step === step && (node.run === head.id || isShared(node)));
  useLayoutEffect(() => {
    const node = box.current?.querySelector<HTMLElement>(".selected");
    const graph = box.current;
    if (!graph || !node) return;
    graph.scrollLeft = node.offsetLeft - graph.clientWidth / 3;
    if (Math.abs(node.offsetTop - graph.scrollTop - graph.clientHeight / 2) > graph.clientHeight / 2 - ROW)
      graph.scrollTop = node.offsetTop - graph.clientHeight / 2;
  }, [selected, start]);

  const passed = edges.filter(
    ({ kind, source, target }) => kind === "data" && [source, target].includes(selected),
  );
  const drawing = (
    <div class="graph" ref={box}>
      <div class="labels">
        {rows.map((label, row) => (
          <div key={row}>{label || <b>{bands.find((band) => band.row === row)?.title}</b>}</div>
        ))}
      </div>
      <div class="field" style={{ width: `${columns * COLUMN}px`, height: `${rows.length * ROW}px` }}>
        {nodes.map(
          ({ step, until }, at) =>
            until != null && (
              <div
                key={at}
                class="reach"
                style={{
                  left: `${(100 * x(at)) / columns}%`,
                  width: `${(100 * (until - step)) / columns}%`,
                  top: `${y(at)}px`,
                }}
              />
            ),
        )}
        <svg viewBox={`0 0 ${columns} ${rows.length * ROW}`} preserveAspectRatio="none" aria-hidden="true">
          {edges.map(({ source, target, kind, label }, at) => {
            const middle = (x(source) + x(target)) / 2;
            const arch = y(source) === y(target) && x(target) - x(source) > 1 ? ROW * 0.7 : 0;
            return (
              <path
                key={at}
                class={`edge ${kind}${source === selected || target === selected ? " near" : ""}`}
                d={`M${x(source)} ${y(source)}C${middle} ${y(source) - arch} ${middle} ${y(target) - arch} ${x(target)} ${y(target)}`}
              >
                <title>{label}</title>
              </path>
            );
          })}
        </svg>
        {nodes.map((node, at) => {
          const look = node.held ? "held" : node.served ? "replayed" : "live";
          const own = node.run === head.id || isShared(node);
          return (
            <button
              key={at}
              type="button"
              class={`bar ${kindClass(node.kind)} ${look}${node.error ? " failed" : ""}${at === selected ? " selected" : ""}`}
              style={{ left: `${(100 * x(at)) / columns}%`, top: `${y(at)}px` }}
              title={node.label}
              aria-label={`${node.step} ${node.label}`}
              tabIndex={-1}
              disabled={!own && client.readOnly}
              onClick={() => (own ? select(node.step) : show(node.run, node.step))}
            >
              {node.step}
            </button>
          );
        })}
      </div>
    </div>
  );
  return (
    <>
      {drawing}
      <ul class="passed" aria-label="Values passed">
        {passed.map(({ source, target, label }, at) => (
          <li key={at} title={label}>
            <span class="dim">
              {nodes[source]?.step} → {nodes[target]?.step}
            </span>{" "}
            <code>{label}</code>
          </li>
        ))}
      </ul>
    </>
  );
}

export function GraphView() {
  const { scene, step } = useView();
  return (
    <Await asked={useAnswer("graph", { part: Math.floor(step / GRAPH_STRIDE) }, String(scene.serial))}>
      {(graph) => (
        <>
          <span class="legend">
            {Object.entries(EDGES).map(
              ([kind, name]) =>
                graph.edges.some((edge) => edge.kind === kind) && (
                  <span key={kind}>
                    <i class={`edge ${kind}`} /> {name}
                  </span>
                ),
            )}
            {graph.nodes.some((node) => node.until != null) && (
              <span>
                <i class="reach" /> an agent at work
              </span>
            )}
            <span>
              steps {graph.start} to {graph.stop - 1}, around the selected one
            </span>
          </span>
          <Drawing graph={graph} />
        </>
      )}
    </Await>
  );
}
