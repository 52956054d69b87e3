import type { ComponentChildren } from "preact";
import { useAbout } from "../about";
import type { StepRow } from "../link/messages";
import { compact, counted, dollars, kindClass, kindName, seconds, whole } from "./format";
import { Marked } from "./Marked";

export function Look({ look }: { look: string }) {
  return look === "live" || look === "imported" ? null : <span class={`look ${look}`}>{look}</span>;
}

interface Props {
  row: StepRow;
  /** What stands before the swatch, in place of the indent. */
  lead?: ComponentChildren;
  /** More badges. */
  children?: ComponentChildren;
}

export function RowLine({ row, lead, children }: Props) {
  const { roles } = useAbout();
  const outcome = row.error ?? row.answered;
  const summary =
    row.kind === "llm_call" && outcome ? outcome : [row.asked, outcome].filter(Boolean).join(" → ");
  const tokens = (row.tokens ?? 0) + (row.inside?.tokens ?? 0);
  const cost = row.inside?.cost == null ? row.cost : row.inside.cost + (row.cost ?? 0);
  return (
    <div class="row">
      <span class="index">{row.index}</span>
      {lead}
      <span
        class={`swatch ${kindClass(row.kind)} ${row.look}${row.error ? " failed" : ""}`}
        style={{ marginLeft: lead ? 0 : `${row.depth * 10}px` }}
        title={kindName(row.kind)}
      />
      <span class="lines">
        <span class="top">
          <b title={row.name}>
            <Marked text={row.model ?? row.name} />
          </b>
          {row.role && roles.length > 1 && row.role !== row.agent && (
            <span class="look" title="Its role">
              {row.role}
            </span>
          )}
          <Look look={row.look} />
          {row.tag && <span class="look held">{row.tag}</span>}
          {row.files > 0 && (
            <span class="look files-changed" title={`This step changed ${counted(row.files, "file")}`}>
              {counted(row.files, "file")}
            </span>
          )}
          {row.filesBetween > 0 && (
            <span
              class="look files-between"
              title={`${counted(row.filesBetween, "file")} changed between steps`}
            >
              {row.files ? `+${whole(row.filesBetween)}` : counted(row.filesBetween, "file")}
            </span>
          )}
          {children}
          <span
            class="spent"
            title={tokens ? `${counted(tokens, "token")}${row.inside ? " in all" : ""}` : undefined}
          >
            {tokens > 0 && <span>{compact(tokens)} tok</span>}
            {!!cost && <span>{dollars(cost)}</span>}
          </span>
          <span class="took">{seconds(row.duration)}</span>
        </span>
        <span class={row.error ? "summary failure" : "summary"}>
          <Marked text={row.match ?? summary} />
        </span>
      </span>
    </div>
  );
}
