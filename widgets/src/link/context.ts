import { createContext } from "preact";
import { useContext, useLayoutEffect, useReducer, useRef } from "preact/hooks";
import { type Answer, type Args, type Client, type Entry, type QuestionName, question } from "./client";
import type { RunHeader, Scene } from "./messages";

export interface View {
  client: Client;
  scene: Scene;
  head: RunHeader;
  step: number;
  /** False in an exported page, and for an imported log, which has no code to run again. */
  forkable: boolean;
  select(step: number): void;
  /** Shows another run, at the given step or at the one that matters most. */
  show(run: string, step?: number): void;
}

export const ViewContext = createContext<View>(null as never);
export const useView = () => useContext(ViewContext);

export type Asked<T> = Entry<T> & { stale: boolean };

/**
 * The answer to a question about the run in view; the last answer while a new one is on its way.
 * One question is out at a time, so a quick scrub skips steps instead of queueing them.
 * With null for `args` nothing is asked. A new `salt` asks again.
 */
export function useAnswer<Q extends QuestionName>(
  type: Q,
  args: Args<Q> | null,
  salt = "",
): Asked<Answer<Q>> {
  const { client, head } = useView();
  const [, redraw] = useReducer((count: number, _: null) => count + 1, 0);
  const own = useRef({ waiting: false, last: {} as Entry<unknown> }).current;
  const asked = args && question(type, args);
  const found = asked ? client.peek(head, asked, salt) : {};
  if (found) own.last = found;
  useLayoutEffect(() => {
    if (found || !asked || own.waiting) return;
    own.waiting = true;
    client.load(head, asked, salt).then((entry) => {
      own.waiting = false;
      own.last = entry;
      redraw(null);
    });
  });
  return { ...(own.last as Entry<Answer<Q>>), stale: !found };
}

/** The text that is being searched for, which is marked wherever it shows. */
export const Sought = createContext("");
export const useSought = () => useContext(Sought);
