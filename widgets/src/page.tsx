// The entry of an exported HTML file.
import { render } from "preact";
import { App } from "./App";
import { KeptStates } from "./inspector/IfKept";
import { Client } from "./link/client";
import { type Contents, embedded } from "./link/embedded";
import { unpool } from "./page/pool";

const data = unpool(JSON.parse(document.getElementById("run")?.textContent ?? "")) as Contents;
const client = new Client(embedded(data), true);
const kept = Object.keys(data.states).map(Number);
const root = document.getElementById("timeline") as HTMLElement;

function draw(step: number) {
  render(
    <KeptStates.Provider value={kept}>
      <App client={client} scene={data.scene} mode="timeline" step={step} select={draw} />
    </KeptStates.Provider>,
    root,
  );
}

draw(data.scene.head?.focus ?? 0);
