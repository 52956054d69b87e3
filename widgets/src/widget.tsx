// The entry that anywidget loads.
import { render } from "preact";
import { App, type Mode } from "./App";
import type { Scene } from "./link/answers";
import { Client } from "./link/client";
import { connect, type Model } from "./link/comm";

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
      const [mode, step] = [model.get<Mode>("_mode"), model.get<number>("step")];
      render(<App client={client} scene={scene} mode={mode} step={step} select={select} />, el);
    };
    const update = () => {
      scene = JSON.parse(model.get<string>("_scene_json"));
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
