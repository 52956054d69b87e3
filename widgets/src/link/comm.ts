import type { Transport } from "./client";
import type { AnswerReply, ErrorReply, Request, Traits } from "./messages";

/** The part of anywidget's model that every notebook front end offers. */
export interface Model {
  get<Name extends keyof Traits>(name: Name): Traits[Name];
  /** HTML to show in place of the controls once the kernel has gone. See views/lasting.py. */
  get(name: "_summary"): string | undefined;
  get(name: "_table"): "runs" | "retest" | undefined;
  set(name: "step", value: Traits["step"]): void;
  save_changes(): void;
  send(content: Request): void;
  on(event: string, callback: (message: Reply) => void): void;
  off(event: string, callback: (message: Reply) => void): void;
  /** Only JupyterLab's and Notebook's has a kernel of this shape. */
  widget_manager?: { kernel?: Kernel | null };
}

interface Signal {
  connect(slot: () => void): void;
  disconnect(slot: () => void): void;
}

interface Kernel {
  status?: string;
  statusChanged?: Signal;
  disposed?: Signal;
}

type Reply = AnswerReply | ErrorReply;

/** ipywidgets gives a view this class if its model was read from a saved notebook, or after a restart. */
export const isCutOff = (el: HTMLElement) => el.closest(".jupyter-widgets-disconnected") != null;

/** Calls `lost` when the kernel that made the widget ends. Returns the function that stops watching. */
export function watchKernel(model: Model, el: HTMLElement, lost: () => void): () => void {
  // ipywidgets does not notice a kernel that has crashed, or that was shut down or replaced.
  const kernel = model.widget_manager?.kernel;
  const check = () => {
    if (isCutOff(el) || ["restarting", "autorestarting", "dead"].includes(kernel?.status ?? "")) lost();
  };
  model.on("comm_live_update", check);
  kernel?.statusChanged?.connect(check);
  kernel?.disposed?.connect(lost);
  return () => {
    model.off("comm_live_update", check);
    kernel?.statusChanged?.disconnect(check);
    kernel?.disposed?.disconnect(lost);
  };
}

/** Questions over the widget's comm. Every view of a widget hears every reply, and takes only its own. */
export function connect(model: Model, lost: () => void): { transport: Transport; close(): void } {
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
        try {
          model.send({ ticket, run, question });
        } catch (error) {
          // Only a closed comm refuses a message. The caller may be in the middle of drawing.
          queueMicrotask(lost);
          throw error;
        }
      }),
    close: () => model.off("msg:custom", hear),
  };
}
