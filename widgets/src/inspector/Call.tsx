import { useView } from "../link/context";
import type { StepDetail } from "../link/messages";
import { clock, dollars, seconds, whole } from "../parts/format";
import { Conversation } from "./Conversation";
import { FoldedTree, Tree } from "./Tree";

const PENDING: Partial<Record<StepDetail["look"], string>> = {
  held: "It has not run.",
  running: "It is running…",
};

function Facts({ detail }: { detail: StepDetail }) {
  const { select } = useView();
  const { usage, parent, time } = detail;
  const tokens = (count: number | null, part: number | null, name: string) =>
    count != null && `${whole(count)}${part ? ` (${whole(part)} ${name})` : ""}`;
  const facts = {
    at: time != null && <span title={new Date(time * 1000).toString()}>{clock(time)}</span>,
    took: seconds(detail.duration),
    "first token": seconds(detail.firstToken),
    model: detail.model,
    "tokens in": tokens(usage.input_tokens, usage.cached_tokens, "cached"),
    out: tokens(usage.output_tokens, usage.reasoning_tokens, "reasoning"),
    cost: dollars(detail.cost),
    agent: detail.agent,
    on: detail.lane !== "main" && detail.lane,
    inside: parent != null && (
      <button type="button" class="link" onClick={() => select(parent)}>
        step {parent}
      </button>
    ),
    "side effect": detail.effect && "really ran",
  };
  return (
    <ul class="figures">
      {Object.entries(facts).map(
        ([name, value]) =>
          value && (
            <li key={name}>
              <span class="dim">{name}</span> {value}
            </li>
          ),
      )}
    </ul>
  );
}

export function Call({ detail }: { detail: StepDetail }) {
  const { index, conversation, input, output, error, look } = detail;
  const pending = PENDING[look];
  return (
    <>
      <Facts detail={detail} />
      {error && (
        <div class="notice bad">
          <b>{error}</b>
          {detail.traceback && <pre>{detail.traceback}</pre>}
        </div>
      )}
      {conversation && <Conversation index={index} talk={conversation} pending={pending} />}
      {input && (
        <>
          <h4>{detail.kind === "tool_call" ? "Arguments" : "Input"}</h4>
          <Tree index={index} root="input" node={input} />
        </>
      )}
      {output && !error && (
        <>
          <h4>Result</h4>
          {pending ? <p class="dim">{pending}</p> : <Tree index={index} root="output" node={output} />}
        </>
      )}
      {!conversation && detail.touched.length > 0 && (
        <>
          <h4>{look === "live" ? "Touched" : "Touched when it ran"}</h4>
          <ul class="effects" aria-label="Touched">
            {detail.touched.map(([how, what]) => (
              <li key={`${how} ${what}`}>
                <span class="dim">{how}</span> <code>{what}</code>
              </li>
            ))}
          </ul>
        </>
      )}
      {conversation && <FoldedTree index={index} root="input" title="Request body" />}
      {conversation && <FoldedTree index={index} root="output" title="Reply body" />}
      {detail.hasData && <FoldedTree index={index} root="data" title="Other data" />}
    </>
  );
}
