// The entry that anywidget loads.
import { render } from "preact";
import { App } from "./App";
import { Client } from "./link/client";
import { connect, type Model } from "./link/comm";
import type { Scene } from "./link/messages";

export default {
  render({ model, el }: { model: Model; el: HTMLElement }) {
    const { transport, close } = connect(model);
    const client = new Client(transport);
    const select = (step: number) => {
      model.set("step", step);
      model.save_changes();
    };
    let scene: Scene;
    const draw = () => {
      const [mode, step] = [model.get("_mode"), model.get("step")];
      render(<App client={client} scene={scene} mode={mode} step={step} select={select} />, el);
    };
    const update = () => {
      scene = JSON.parse(model.get("_scene_json"));
      client.seed(scene);
      draw();
    };
    model.on("change:_scene_json", update);
    model.on("change:step", draw);
    update();
    return () => {
      model.off("change:_scene_json", update);
      model.off("change:step", draw);
      close();
      render(null, el);
    };
  },
};
