import type { Transport } from "./client";

/** The part of anywidget's model that every notebook front end offers. */
export interface Model {
  get<T>(name: string): T;
  set(name: string, value: unknown): void;
  save_changes(): void;
  send(content: unknown): void;
  on(event: string, callback: (message: Reply) => void): void;
  off(event: string, callback: (message: Reply) => void): void;
}

type Reply = { ticket: string; answer?: unknown; error?: string };

/** Questions over the widget's comm. Every view of a widget hears every reply, and takes only its own. */
export function connect(model: Model): { transport: Transport; close(): void } {
  const waiting = new Map<string, (reply: Reply) => void>();
  const view = Math.random().toString(36).slice(2);
  let count = 0;
  const hear = (reply: Reply) => {
    waiting.get(reply.ticket)?.(reply);
    waiting.delete(reply.ticket);
  };
  model.on("msg:custom", hear);
  return {
    transport: (run, question, args) =>
      new Promise((resolve, reject) => {
        const ticket = `${view}-${count++}`;
        waiting.set(ticket, ({ answer, error }) => (error ? reject(new Error(error)) : resolve(answer)));
        model.send({ ticket, run, question, args });
      }),
    close: () => model.off("msg:custom", hear),
  };
}
