// Parts: code that is too large to be sent with every widget, and is asked for on first use.
//
// A part is a file in src/lazy/, which only `import()` may name. It can import whatever it likes, style
// sheets too. A module that holds state, such as a context, is shared only if widget.js imports it as well.
//
//   const charts = part(() => import("./lazy/charts"));
//   const Flame = lazyView(charts, "Flame");     a component
//   const { value, error } = usePart(charts);    the module, for a fallback of your own
import { type ComponentType, h } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import type { Client, Entry } from "./client";
import { useView } from "./context";
import { edition, lent } from "./lent";

type Factory = (require: (path: string) => unknown, module: { exports: unknown }) => void;

export interface Part<Module> {
  loaded?: Module;
  /** `run` is the id of the run in view. A part that has failed to load is asked for again. */
  load(client: Client, run: string): Promise<Module>;
}

// Each widget has its own copy of this module. The page keeps the scripts for all of them, so one that has
// come for any widget is there at once, however busy the kernel is.
const page = globalThis as { agentvcrParts?: Record<string, Factory> };

async function fromKernel(client: Client, run: string, name: string): Promise<unknown> {
  page.agentvcrParts ??= {};
  let factory = page.agentvcrParts[`${name} ${edition}`];
  if (!factory) {
    const script = await client.ask(run, "part", { name });
    const url = URL.createObjectURL(new Blob([script], { type: "text/javascript" }));
    factory = (await import(url).finally(() => URL.revokeObjectURL(url))).default as Factory;
    page.agentvcrParts[`${name} ${edition}`] = factory;
  }
  const module = { exports: {} };
  factory((path) => lent()[path], module);
  return module.exports;
}

export function part<Module extends object>(importer: () => Promise<Module>): Part<Module> {
  let loading: Promise<Module> | null = null;
  async function load(client: Client, run: string) {
    // Where the part is not built in, build.js has put its name in its place.
    const found: Module & { partName?: string } = await importer();
    self.loaded = found.partName ? ((await fromKernel(client, run, found.partName)) as Module) : found;
    return self.loaded;
  }
  const self: Part<Module> = {
    load(client, run) {
      loading ??= load(client, run).catch((error) => {
        loading = null;
        throw error;
      });
      return loading;
    },
  };
  return self;
}

/** The part's module once it is there. Nothing is loaded until it is `wanted`. */
export function usePart<Module>(wantedPart: Part<Module>, wanted = true): Entry<Module> {
  const { client, head } = useView();
  const [outcome, setOutcome] = useState<Entry<Module>>({});
  useLayoutEffect(() => {
    if (wanted && !wantedPart.loaded)
      wantedPart.load(client, head.id).then(
        (value) => setOutcome({ value }),
        (error: Error) => setOutcome({ error: error.message }),
      );
  }, [wanted, client]);
  return wantedPart.loaded ? { value: wantedPart.loaded } : outcome;
}

/** A component of a part, which says so while it is on its way or if it cannot be had. */
export function lazyView<Module, Name extends keyof Module>(from: Part<Module>, name: Name): Module[Name] {
  function Lazy(props: object) {
    const { value, error } = usePart(from);
    if (value) return h(value[name] as ComponentType, props);
    if (error) return h("p", { class: "empty" }, error);
    return h(
      "div",
      { class: "await", "aria-busy": true },
      h("p", { class: "waiting" }, "Waiting for the kernel…"),
    );
  }
  return Lazy as Module[Name];
}
