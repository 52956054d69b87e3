// The entry of an exported HTML file.
import { render } from "preact";
import { App } from "./App";
import { Client } from "./link/client";
import { embedded, unpool } from "./link/embedded";

const data = unpool(JSON.parse(document.getElementById("run")?.textContent ?? ""));
const client = new Client(embedded(data), true);
const root = document.getElementById("timeline") as HTMLElement;

function draw(step: number) {
  render(<App client={client} scene={data.scene} mode="timeline" step={step} select={draw} />, root);
}

draw(data.scene.head?.focus ?? 0);
