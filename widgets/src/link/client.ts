import type { Detail, Head, Questions, Scene } from "./answers";

export type Question = keyof Questions;
export type Args<Q extends Question> = Parameters<Questions[Q]>;
export type Answer<Q extends Question> = ReturnType<Questions[Q]>;
export type Transport = (run: string, question: Question, args: unknown[]) => Promise<unknown>;
export type Entry<T> = { value?: T; error?: string };
export type Run = Pick<Head, "id" | "version">;

const KEPT = 400;

/** Asks questions, and keeps the answers for as long as the run does not change. */
export class Client {
  private cache = new Map<string, Entry<unknown>>();

  constructor(
    private transport: Transport,
    readonly readOnly = false,
  ) {}

  ask<Q extends Question>(run: string, question: Q, ...args: Args<Q>): Promise<Answer<Q>> {
    return this.transport(run, question, args) as Promise<Answer<Q>>;
  }

  peek(run: Run, question: string, args: unknown[], salt = ""): Entry<unknown> | undefined {
    return (
      this.cache.get(key(run.id, run.version, question, args, salt)) ??
      this.cache.get(key(run.id, null, question, args, salt))
    );
  }

  async load(run: Run, question: Question, args: unknown[], salt = ""): Promise<Entry<unknown>> {
    const entry = await this.transport(run.id, question, args).then(
      (value) => ({ value }),
      (error: Error) => ({ error: error.message }),
    );
    this.keep(run, question, args, salt, entry);
    return entry;
  }

  seed({ head, answers }: Scene): void {
    if (head) for (const [question, args, value] of answers) this.keep(head, question, args, "", { value });
  }

  private keep(run: Run, question: string, args: unknown[], salt: string, entry: Entry<unknown>): void {
    // A recorded step that has ended stays as it is, however the run grows.
    const step = question === "step" ? (entry.value as Detail | undefined) : undefined;
    const final = step?.duration != null && step.look !== "imported";
    const name = key(run.id, final ? null : run.version, question, args, salt);
    this.cache.delete(name);
    this.cache.set(name, entry);
    if (this.cache.size > KEPT) this.cache.delete(this.cache.keys().next().value as string);
  }
}

function key(...parts: unknown[]): string {
  return JSON.stringify(parts);
}
