import { useEffect, useState } from "preact/hooks";
import { useAbout } from "./about";
import { useAnswer, useView } from "./link/context";
import type { Filter, RunHeader } from "./link/messages";
import { clock, counted, kindName } from "./parts/format";
import { Icon } from "./parts/Icon";
import { useSettled } from "./parts/settled";

export function useFilter() {
  const { head } = useView();
  const [typed, setTyped] = useState("");
  const [picks, setPicks] = useState<string[]>([]);
  const [round, setRound] = useState(0);
  const text = useSettled(typed.trim(), 150);
  // A long run is read in slices, and what has been found so far shows meanwhile.
  const read = useAnswer("prepare", text ? {} : null, String(round));
  const upto = read.value ?? 0;
  const searching = !!text && upto < head.count && !read.error;
  useEffect(() => {
    if (searching && !read.stale) setRound(round + 1);
  }, [searching, read.stale, round]);
  const filter: Filter | null = text ? { picks, text, upto } : picks.length ? { picks } : null;
  return { filter, searching, settled: text === typed.trim(), typed, setTyped, picks, setPicks };
}

/** Seconds into the run of a local time of day, or null. 14:32 stands for that whole minute. */
function secondsInto(head: RunHeader, typed: string): number | null {
  const [hours = 0, minutes = 0, secs] = typed.split(":").map(Number);
  if (head.epoch == null || hours > 23 || minutes > 59 || (secs ?? 0) >= 60) return null;
  const start = head.epoch;
  const lasts = secs == null ? 60 : 10 ** -(typed.split(".")[1]?.length ?? 0);
  const offsets = [0, 1].map((days) => {
    const day = new Date(start * 1000);
    day.setDate(day.getDate() + days);
    return day.setHours(hours, minutes, 0, 0) / 1000 + (secs ?? 0) - start;
  });
  const found = offsets.find((offset) => offset + lasts > 0 && offset <= head.span);
  return found == null ? null : Math.max(found, 0);
}

type Choice = [pick: string, name: string];

function useChoices(): [group: string, Choice[]][] {
  const { head } = useView();
  const about = useAbout();
  const group = (field: string, values: string[], name = (value: string) => value): Choice[] =>
    values.length > 1 ? values.map((value) => [`${field}:${value}`, name(value)]) : [];
  const only: Choice[] = [
    ["errors", "errors"],
    ["effects", "side effects"],
  ];
  if (head.hasFiles) only.push(["files", "changed files"]);
  if (about.remarks.some(({ step }) => step != null)) only.push(["noted", "notes or scores"]);
  return [
    ["With", only],
    ["Kind", head.kinds.map((kind) => [`kind:${kind}`, kindName(kind)])],
    ["Agent", head.agents.map((agent) => [`agent:${agent}`, agent])],
    ["Role", group("role", about.roles)],
    ["Model", group("model", about.models)],
    ["Origin", group("origin", head.origins)],
  ];
}

type Props = ReturnType<typeof useFilter>;

export function Finder({ filter, searching, settled, typed, setTyped, picks, setPicks }: Props) {
  const { client, head, step, select } = useView();
  const [problem, setProblem] = useState("");
  const [entered, enter] = useState(0);
  const choices = useChoices();

  /** Goes to the next match, and from the last one round to the first. */
  async function seek(sought: Filter | null, by: number) {
    const from = (index: number) => client.ask(head.id, "seek", { filter: sought, index, by });
    select((await from(step)) ?? (await from(by > 0 ? -1 : head.count)) ?? step);
  }
  const tell = (error: Error) => setProblem(error.message);

  // Enter may come before the search has caught up with what was typed.
  useEffect(() => {
    if (!entered || !settled || searching) return;
    enter(0);
    if (filter) seek(filter, entered).catch(tell);
  }, [entered, settled, searching]);

  async function goTo(wanted: string) {
    const isTime = /^\d\d?:\d\d(:\d\d(\.\d+)?)?$/.test(wanted);
    const offset = isTime ? secondsInto(head, wanted) : null;
    setProblem("");
    if (offset != null) select(await client.ask(head.id, "at_time", { seconds: offset }));
    else if (/^\d+$/.test(wanted) && Number(wanted) < head.count) select(Number(wanted));
    else if (!isTime) setProblem(`Type a step from 0 to ${head.count - 1}, or a time such as 14:32:17.`);
    else if (head.epoch == null) setProblem("This run has no times.");
    else {
      const [from, to] = [clock(head.epoch), clock(head.epoch + head.span)];
      setProblem(`The run was not going at ${wanted}. Its steps are from ${from} to ${to}, local time.`);
    }
  }

  function pick(event: Event) {
    const box = event.currentTarget as HTMLSelectElement;
    setPicks(box.value ? [...new Set([...picks, box.value])] : []);
    box.selectedIndex = 0;
  }
  function nameOf(wanted: string) {
    const [group, found] = choices.find(([, all]) => all.some(([each]) => each === wanted)) ?? ["", []];
    return `${group} ${found.find(([each]) => each === wanted)?.[1] ?? wanted}`;
  }

  return (
    <div class="finder">
      <input
        type="search"
        aria-label="Search"
        placeholder="Search"
        value={typed}
        onInput={(event) => setTyped(event.currentTarget.value)}
        onKeyDown={(event) => event.key === "Enter" && enter(event.shiftKey ? -1 : 1)}
      />
      <select aria-label="Filter" onChange={pick}>
        <option value="none" hidden>
          Filter
        </option>
        <option value="">All steps</option>
        {choices.map(
          ([group, found]) =>
            found.length > 0 && (
              <optgroup key={group} label={group}>
                {found.map(([value, name]) => (
                  <option key={value} value={value}>
                    {name}
                  </option>
                ))}
              </optgroup>
            ),
        )}
      </select>
      <input
        type="text"
        class="go"
        aria-label="Go to"
        placeholder="# or time"
        title="Go to a step's number, or to a local time such as 14:32:17"
        onInput={() => setProblem("")}
        onKeyDown={(event) => event.key === "Enter" && goTo(event.currentTarget.value.trim()).catch(tell)}
      />
      {head.errors > 0 && (
        <button
          type="button"
          class="next-error"
          aria-label="Next error"
          title="Next error (e)"
          onClick={() => seek({ only: "errors" }, 1).catch(tell)}
        >
          {counted(head.errors, "error")}
        </button>
      )}
      {picks.length > 0 && (
        <p class="picks">
          {picks.map((each) => (
            <button
              key={each}
              type="button"
              title="Take this off"
              onClick={() => setPicks(picks.filter((other) => other !== each))}
            >
              {nameOf(each)}
              <Icon name="close" />
            </button>
          ))}
        </p>
      )}
      {problem && (
        <p class="problem" role="alert">
          {problem}
        </p>
      )}
    </div>
  );
}
