import type { Questions, Request, RunHeader, Scene, StepDetail } from "./messages";

export type QuestionName = keyof Questions;
export type Args<Q extends QuestionName> = Omit<Questions[Q]["question"], "type">;
export type Answer<Q extends QuestionName> = Questions[Q]["answer"];
export type Question = Request["question"];
export type Transport = (run: string, question: Question) => Promise<unknown>;
export type Entry<T> = { value?: T; error?: string };
export type Run = Pick<RunHeader, "id" | "version">;

const KEPT = 400;

export function question<Q extends QuestionName>(type: Q, args: Args<Q>): Question {
  return { type, ...args } as Question;
}

/** Equal for equal questions, in whatever order their arguments were written. */
export function questionKey(asked: Question): string {
  return JSON.stringify(Object.entries(asked).sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** Asks questions, and keeps the answers for as long as the run does not change. */
export class Client {
  private cache = new Map<string, Entry<unknown>>();

  constructor(
    private transport: Transport,
    readonly readOnly = false,
  ) {}

  ask<Q extends QuestionName>(run: string, type: Q, args: Args<Q>): Promise<Answer<Q>> {
    return this.transport(run, question(type, args)) as Promise<Answer<Q>>;
  }

  peek(run: Run, asked: Question, salt = ""): Entry<unknown> | undefined {
    return (
      this.cache.get(key(run.id, run.version, asked, salt)) ?? this.cache.get(key(run.id, null, asked, salt))
    );
  }

  async load(run: Run, asked: Question, salt = ""): Promise<Entry<unknown>> {
    const entry = await this.transport(run.id, asked).then(
      (value) => ({ value }),
      (error: Error) => ({ error: error.message }),
    );
    this.keep(run, asked, salt, entry);
    return entry;
  }

  seed({ head, answers = [] }: Scene): void {
    if (head) for (const [asked, value] of answers) this.keep(head, asked, "", { value });
  }

  private keep(run: Run, asked: Question, salt: string, entry: Entry<unknown>): void {
    // A recorded step that has ended stays as it is, however the run grows.
    const step = asked.type === "step" ? (entry.value as StepDetail | undefined) : undefined;
    const final = step?.duration != null && step.look !== "imported";
    const name = key(run.id, final ? null : run.version, asked, salt);
    this.cache.delete(name);
    this.cache.set(name, entry);
    if (this.cache.size > KEPT) this.cache.delete(this.cache.keys().next().value as string);
  }
}

function key(run: string, version: number | null, asked: Question, salt: string): string {
  return JSON.stringify([run, version, salt]) + questionKey(asked);
}
