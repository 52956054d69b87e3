// What has been typed, kept for each step of each run, so that neither a scrub nor a refusal loses it.
import { type ComponentChildren, createContext } from "preact";
import { useContext, useRef, useState } from "preact/hooks";
import { useView } from "../link/context";
import type { ActionName, EditDraft, PromptDraft, StartRun, Target, TrialChoice } from "../link/messages";

export type Subject = Pick<EditDraft, "target" | "path">;

interface Waiting {
  drafts: EditDraft[];
  prompt: PromptDraft;
}

interface Refusal {
  run: string;
  text: string;
  /** A step whose edits the button would have left out. */
  step?: number;
  /** Goes ahead, where the kernel has only a doubt. */
  anyway?(): void;
}

const NOTHING: Waiting = { drafts: [], prompt: { messages: [] } };
/** No button takes a second press within this time, which is longer than a double click. */
export const LOCK_MS = 600;

const size = ({ drafts, prompt }: Waiting) =>
  drafts.length + prompt.messages.length + (prompt.model ? 1 : 0) + (prompt.params?.length ?? 0);

function useStore() {
  const [all, setAll] = useState<Record<string, Record<number, Waiting>>>({});
  const [tab, setTab] = useState("Call");
  const [subject, setSubject] = useState<Subject>({ target: "state", path: "" });
  const [tool, setTool] = useState("");
  const [force, setForce] = useState(false);
  const [sandbox, setSandbox] = useState(false);
  const [round, setRound] = useState(0);
  const [sending, setSending] = useState(false);
  const [refusal, setRefusal] = useState<Refusal | null>(null);
  const lock = useRef(false);
  return {
    all,
    setAll,
    tab,
    setTab,
    subject,
    setSubject,
    /** Which of the tools under a call is open. */
    tool,
    setTool,
    force,
    setForce,
    sandbox,
    setSandbox,
    /** Rises when drafts are dropped, so that the editors start again. */
    round,
    setRound,
    sending,
    setSending,
    refusal,
    setRefusal,
    lock,
  };
}

const Store = createContext<ReturnType<typeof useStore>>(null as never);

export function DraftsProvider({ children }: { children: ComponentChildren }) {
  return <Store.Provider value={useStore()}>{children}</Store.Provider>;
}

/** The drafts of the selected step, or of step `at`. */
export function useDrafts(at?: number) {
  const { client, scene, head, step } = useView();
  const store = useContext(Store);
  const index = at ?? step;
  const ofTheRun = store.all[head.id] ?? {};
  const { drafts, prompt } = ofTheRun[index] ?? NOTHING;
  const typed = { index, drafts, prompt, force: store.force, sandbox: store.sandbox };

  function change(next: (old: Waiting) => Partial<Waiting>, step = index) {
    store.setRefusal(null);
    store.setAll((all) => {
      const old = all[head.id]?.[step] ?? NOTHING;
      return { ...all, [head.id]: { ...all[head.id], [step]: { ...old, ...next(old) } } };
    });
  }

  function put({ target, path }: Subject, draft: EditDraft | null) {
    change((old) => ({
      drafts: [
        ...old.drafts.filter((each) => each.target !== target || each.path !== path),
        ...(draft ? [draft] : []),
      ],
    }));
  }

  function discard(step = index) {
    change(() => NOTHING, step);
    store.setRound((round) => round + 1);
  }

  /** A run has the edits of one step. So it does not start while another step has some. */
  function leavesNothingOut(): boolean {
    const other = Object.entries(ofTheRun).find(([at, each]) => Number(at) !== index && size(each));
    if (other) {
      const text = `Step ${other[0]} has edits, which this button would not apply.`;
      store.setRefusal({ run: head.id, text, step: Number(other[0]) });
    }
    return !other;
  }

  async function send(
    ask: (anyway: boolean) => Promise<string | null>,
    started?: () => void,
    anyway = false,
  ) {
    if (store.lock.current) return;
    store.lock.current = true;
    store.setSending(true);
    store.setRefusal(null);
    const locked = new Promise((resolve) => setTimeout(resolve, LOCK_MS));
    try {
      const doubt = await ask(anyway);
      if (doubt) store.setRefusal({ run: head.id, text: doubt, anyway: () => send(ask, started, true) });
      else started?.();
    } catch (error) {
      store.setRefusal({ run: head.id, text: (error as Error).message });
    }
    await locked;
    store.lock.current = false;
    store.setSending(false);
  }

  return {
    ...store,
    drafts,
    prompt,
    /** All that waits at the step, as the kernel takes it. */
    typed,
    count: size({ drafts, prompt }),
    busy: store.sending || !!scene.busy || head.status === "running",
    refusal: store.refusal?.run === head.id ? store.refusal : null,
    /** `null` drops the draft. */
    type(target: Target, path: string, text: string | null) {
      put({ target, path }, text == null ? null : { target, path, text });
    },
    typePrompt(next: (old: PromptDraft) => Partial<PromptDraft>) {
      change((old) => ({ prompt: { ...old.prompt, ...next(old.prompt) } }));
    },
    /** Drafts the deletion of a file. */
    remove(path: string) {
      put({ target: "files", path }, { target: "files", path, text: "", remove: true });
    },
    revert(target: Target, path: string) {
      put({ target, path }, null);
      store.setRound((round) => round + 1);
    },
    discard,
    edit(target: Target, path: string) {
      store.setSubject({ target, path });
      store.setTab("Edit");
    },
    act(action: ActionName, more: Partial<StartRun> = {}) {
      if (action !== "abort" && !leavesNothingOut()) return;
      // The box for the sandbox stands beside Fork and Resume, and goes only with them.
      const sandbox = store.sandbox && (action === "fork" || action === "resume");
      const edits = action === "abort" ? NOTHING : {};
      send(
        (anyway) => client.ask(head.id, "act", { ...typed, sandbox, ...edits, action, anyway, ...more }),
        () => {
          store.setTab("Call");
          // A paused run stays the same run, and its edits have now been made.
          if (head.status === "paused") discard();
        },
      );
    },
    startTrial(choice: TrialChoice) {
      if (choice.kind === "try" || leavesNothingOut())
        send((anyway) => client.ask(head.id, "trial", { ...typed, choice, anyway }));
    },
  };
}
