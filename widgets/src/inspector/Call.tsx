import { useBeside } from "../about";
import { StepTools } from "../editing/StepTools";
import { useAnswer, useSought, useView } from "../link/context";
import type { StepDetail } from "../link/messages";
import { clock, counted, dollars, seconds, whole } from "../parts/format";
import { Marked } from "../parts/Marked";
import { Problems, Remarks, StepLink } from "./Beside";
import { Conversation } from "./Conversation";
import { FoldedTree } from "./Tree";
import { Value } from "./Value";

const PENDING: Partial<Record<StepDetail["look"], string>> = {
  held: "It has not run.",
  running: "It is running…",
};

function Facts({ detail }: { detail: StepDetail }) {
  const { usage, parent, time, inside } = detail;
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
    role: detail.role !== detail.agent && detail.role,
    on: detail.lane !== "main" && detail.lane,
    inside: parent != null && <StepLink index={parent} />,
    holds:
      inside &&
      [counted(inside.steps, "step"), inside.tokens && counted(inside.tokens, "token"), dollars(inside.cost)]
        .filter(Boolean)
        .join(", "),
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
  const { client } = useView();
  const { remarks, problems } = useBeside(index);
  const isProse = ["agent", "message", "llm_call"].includes(detail.kind);
  const text = useSought();
  const hits = useAnswer("hits", text ? { index, text } : null).value;
  return (
    <>
      <Facts detail={detail} />
      <Remarks remarks={remarks} />
      <Problems problems={problems} />
      {error && (
        <div class="notice bad">
          <b>
            <Marked text={error} />
          </b>
          {detail.traceback && <pre>{detail.traceback}</pre>}
        </div>
      )}
      {conversation && (
        <Conversation index={index} talk={conversation} hits={hits?.messages ?? []} pending={pending} />
      )}
      {input && (
        <Value
          title={detail.kind === "tool_call" ? "Arguments" : "Input"}
          index={index}
          root="input"
          node={input}
          hits={hits?.input}
          prose={isProse}
        />
      )}
      {output &&
        !error &&
        (pending ? (
          <>
            <h4>Result</h4>
            <p class="dim">{pending}</p>
          </>
        ) : (
          <Value
            title="Result"
            index={index}
            root="output"
            node={output}
            hits={hits?.output}
            prose={isProse}
          />
        ))}
      <StepTools detail={detail} />
      {detail.touched.length > 0 && (
        <>
          <h4>{look === "live" ? "Touched" : "Touched when it ran"}</h4>
          <ul class="effects" aria-label="Touched">
            {detail.touched.map(([how, what]) => (
              <li key={`${how} ${what}`}>
                <span class="dim">{how}</span> <code>{what}</code>
              </li>
            ))}
          </ul>
          {detail.moreTouched > 0 && (
            <FoldedTree index={index} root="touched" title={`All, with ${whole(detail.moreTouched)} more`} />
          )}
        </>
      )}
      {conversation && !client.readOnly && <FoldedTree index={index} root="input" title="Request body" />}
      {conversation && <FoldedTree index={index} root="output" title="Reply body" />}
      {detail.hasData && <FoldedTree index={index} root="data" title="Other data" />}
    </>
  );
}
