import type { Transport } from "./client";
import type { AnswerReply, ErrorReply, Request, Traits } from "./messages";

/** The part of anywidget's model that every notebook front end offers. */
export interface Model {
  get<Name extends keyof Traits>(name: Name): Traits[Name];
  set(name: "step", value: Traits["step"]): void;
  save_changes(): void;
  send(content: Request): void;
  on(event: string, callback: (message: Reply) => void): void;
  off(event: string, callback: (message: Reply) => void): void;
}

type Reply = AnswerReply | ErrorReply;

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
    transport: (run, question) =>
      new Promise((resolve, reject) => {
        const ticket = `${view}-${count++}`;
        waiting.set(ticket, (reply) =>
          "error" in reply ? reject(new Error(reply.error)) : resolve(reply.answer),
        );
        model.send({ ticket, run, question });
      }),
    close: () => model.off("msg:custom", hear),
  };
}
