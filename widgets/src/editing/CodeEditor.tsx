import { useEffect, useRef, useState } from "preact/hooks";
import type { Client } from "../link/client";
import { useView } from "../link/context";
import type * as CodeMirror from "./codemirror";

// Each widget has its own copy of this module, so the page keeps the library for all of them.
const page = globalThis as { agentvcrCodeMirror3?: typeof CodeMirror };

async function library(client: Client): Promise<typeof CodeMirror> {
  if (!page.agentvcrCodeMirror3) {
    const url = URL.createObjectURL(
      new Blob([await client.ask("", "editor", {})], { type: "text/javascript" }),
    );
    page.agentvcrCodeMirror3 = await import(url).finally(() => URL.revokeObjectURL(url));
  }
  return page.agentvcrCodeMirror3 as typeof CodeMirror;
}

interface Props extends CodeMirror.Options {
  onChange(text: string): void;
}

/** It keeps the options that it starts with. Give it a new key to start again. */
export function CodeEditor(props: Props) {
  const { client } = useView();
  const box = useRef<HTMLDivElement>(null);
  const latest = useRef(props);
  latest.current = props;
  const [failure, fail] = useState("");
  useEffect(() => {
    let unmount: (() => void) | undefined;
    library(client).then(
      ({ mount }) => {
        if (box.current)
          unmount = mount(box.current, latest.current, (typed) => latest.current.onChange(typed));
      },
      (error: Error) => fail(`The editor could not be loaded: ${error.message}`),
    );
    return () => unmount?.();
  }, [client]);
  return failure ? <p class="problem">{failure}</p> : <div class="code-editor" ref={box} />;
}
