// The entry that anywidget loads.
import { render } from "preact";
import { App } from "./App";
import { Client } from "./link/client";
import { connect, isCutOff, type Model, watchKernel } from "./link/comm";
import type { Scene } from "./link/messages";

/** With no kernel no control would work, so the view becomes the summary that a saved notebook has. */
function drawSummary(model: Model, el: HTMLElement) {
  render(
    <div class="avcr-gone jp-RenderedHTMLCommon">
      <p role="status">The kernel that drew this view has ended.</p>
      <div dangerouslySetInnerHTML={{ __html: model.get("_summary") ?? "" }} />
    </div>,
    el,
  );
}

/** Draws the controls and keeps them current. Returns the function that stops that. */
function drawLive(model: Model, el: HTMLElement): () => void {
  let ended = false;
  const { transport, close } = connect(model, lost);
  const unwatch = watchKernel(model, el, lost);
  const client = new Client(transport);
  const select = (step: number) => {
    model.set("step", step);
    model.save_changes();
  };
  let scene: Scene;
  function draw() {
    const traits = { mode: model.get("_mode"), table: model.get("_table"), step: model.get("step") };
    render(<App client={client} scene={scene} select={select} {...traits} />, el);
  }
  function update() {
    scene = JSON.parse(model.get("_scene_json"));
    client.seed(scene);
    draw();
  }
  function stop() {
    ended = true;
    model.off("change:_scene_json", update);
    model.off("change:step", draw);
    unwatch();
    close();
  }
  function lost() {
    if (ended) return;
    stop();
    drawSummary(model, el);
  }
  model.on("change:_scene_json", update);
  model.on("change:step", draw);
  update();
  return stop;
}

export default {
  render({ model, el }: { model: Model; el: HTMLElement }) {
    let stop = () => {};
    if (isCutOff(el)) drawSummary(model, el);
    else stop = drawLive(model, el);
    return () => {
      stop();
      render(null, el);
    };
  },
};
