import type { ComponentChildren } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { useDrafts } from "../editing/drafts";
import { Press } from "../editing/Press";
import { useAnswer, useView } from "../link/context";
import type { PassRate, Trial, TrialKind, TriedReply } from "../link/messages";
import { Changes } from "../parts/Changes";
import { Code } from "../parts/Code";
import { counted, dollars, seconds } from "../parts/format";
import { Icon } from "../parts/Icon";
import { Rich } from "../parts/Rich";

type Said = Pick<TriedReply, "text" | "calls">;

function Card({
  title,
  said,
  children,
}: {
  title: ComponentChildren;
  said: Said;
  children?: ComponentChildren;
}) {
  return (
    <li>
      <div class="who">{title}</div>
      <div class="said">
        {said.text && <Rich text={said.text} />}
        {said.calls.map(([name, args], n) => (
          <p key={n} class="mono">
            <b class="k-tool ink">{name}</b>({args})
          </p>
        ))}
        {!said.text && !said.calls.length && <p class="dim">It said nothing.</p>}
      </div>
      {children}
    </li>
  );
}

function Replies({ index, trial }: { index: number; trial: Trial }) {
  const { forkable, head } = useView();
  const { act } = useDrafts(index);
  const at = useAnswer("step", { index }).value?.conversation?.total;
  const recorded = useAnswer("editable_message", at == null ? null : { index, at }).value;
  const [text = "", ...args] = recorded?.parts ?? [];
  return (
    <ul class="replies" aria-label="Replies">
      {recorded && (
        <Card
          title={<b>Recorded</b>}
          said={{ text, calls: recorded.calls.map((name, n) => [name, args[n] ?? ""]) }}
        />
      )}
      {trial.replies.map((reply, n) => (
        <Card
          key={n}
          said={reply}
          title={
            <>
              <b>Try {n + 1}</b>
              <span class={reply.same ? "look" : "look changed"}>{reply.same ? "the same" : "differs"}</span>
            </>
          }
        >
          <div class="foot">
            <span class="dim">
              {[reply.tokens && counted(reply.tokens, "token"), dollars(reply.cost), seconds(reply.duration)]
                .filter(Boolean)
                .join(" · ")}
            </span>
            {forkable && (
              <Press
                disabled={head.status === "paused" && !head.held?.isSettled}
                title="The reply is not paid for again. The model calls after it are live."
                onPress={() => act("fork", { reply: [trial.number, n] })}
              >
                <Icon name="fork" />
                Fork from this
              </Press>
            )}
          </div>
        </Card>
      ))}
    </ul>
  );
}

const percent = (share: number) => `${Math.round(share * 100)}%`;

function Rate({ rate: { label, passed, failed, blocked, low, high, example } }: { rate: PassRate }) {
  const { show, scene } = useView();
  return (
    <tr>
      <td>{label}</td>
      <td>{passed + failed ? `${passed} of ${passed + failed}` : "none ended"}</td>
      <td class="interval">
        {low != null && high != null && (
          <span title={`The rate is between ${percent(low)} and ${percent(high)}, with 95% confidence`}>
            <i style={{ left: percent(low), right: percent(1 - high) }} />
            <b style={{ left: percent(passed / (passed + failed)) }} />
          </span>
        )}
      </td>
      <td>{blocked}</td>
      <td>
        {example && (
          <button type="button" class="link" disabled={scene.busy} onClick={() => show(example)}>
            Open one
          </button>
        )}
      </td>
    </tr>
  );
}

/** In pixels. The button that has started a trial stays in sight above it. */
const ROOM_ABOVE = 110;

interface ResultProps {
  index: number;
  trial: Trial;
  newest: boolean;
  /** It was started while this list was open. */
  isFresh: boolean;
}

function Result({ index, trial, newest, isFresh }: ResultProps) {
  const { select } = useView();
  const { kind, done = 0, planned, running, calls = 0, cost, blamed } = trial;
  const unit = kind === "try" ? "sent" : "forked";
  const spent = [counted(calls, "model call"), dollars(cost ?? null)].filter(Boolean).join(", ");
  // Under a long prompt it would come up out of sight. Only the panel scrolls, and not the notebook.
  const box = useRef<HTMLDetailsElement>(null);
  useEffect(() => {
    const panel = box.current?.closest(".panel");
    if (!isFresh || !box.current || !panel) return;
    const [own, around] = [box.current.getBoundingClientRect(), panel.getBoundingClientRect()];
    panel.scrollBy(0, Math.max(0, Math.min(own.bottom - around.bottom, own.top - around.top - ROOM_ABOVE)));
  }, [isFresh, running, trial.replies.length > 0]);
  return (
    <details class="trial" open={newest} ref={box}>
      <summary>
        {running ? `${done} of ${planned} ${unit}…` : `${done} ${unit}. Spent ${spent}.`}{" "}
        {trial.changes.length ? `With ${counted(trial.changes.length, "change")}.` : "As recorded."}
      </summary>
      {trial.problem && (
        <p class="problem" role="alert">
          {trial.problem}
        </p>
      )}
      <Changes label="Tried with" changes={trial.changes} />
      {trial.verdict && (
        <p>
          <b>{trial.verdict}</b>{" "}
          {blamed != null && blamed !== index && (
            <button type="button" class="link" onClick={() => select(blamed)}>
              Go to step {blamed}
            </button>
          )}
        </p>
      )}
      {trial.replies.length > 0 && <Replies index={index} trial={trial} />}
      {trial.rates.length > 0 && (
        <table aria-label="Pass rates">
          <thead>
            <tr>
              <th>Forks</th>
              <th>Good</th>
              <th>0 to 100%</th>
              <th>Did not end</th>
              <th />
            </tr>
          </thead>
          <tbody>
            {trial.rates.map((rate) => (
              <Rate key={rate.label} rate={rate} />
            ))}
          </tbody>
        </table>
      )}
      {trial.notes.map((note) => (
        <p key={note} class="dim">
          {note}
        </p>
      ))}
      {!newest && <Code code={trial.code} />}
    </details>
  );
}

/** What has come of this step's trials of one kind, the newest first. */
export function Trials({ kind, index }: { kind: TrialKind; index: number }) {
  const { scene } = useView();
  const [opened] = useState(Math.random);
  const { value, error } = useAnswer("trials", { index }, `${opened} ${scene.serial}`);
  const older = useRef(value);
  older.current ??= value;
  if (error) return <p class="problem">{error}</p>;
  const trials = value?.filter((trial) => trial.kind === kind) ?? [];
  const isOlder = ({ number }: Trial) => older.current?.some((each) => each.number === number);
  return (
    <>
      {trials.map((trial, at) => (
        <Result
          key={trial.number}
          index={index}
          trial={trial}
          newest={at === 0}
          isFresh={at === 0 && !isOlder(trial)}
        />
      ))}
    </>
  );
}
