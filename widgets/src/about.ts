import { createContext } from "preact";
import { useContext, useRef } from "preact/hooks";
import { useAnswer, useView } from "./link/context";
import type { About } from "./link/messages";

const NOTHING: About = {
  models: [],
  roles: [],
  speakers: [],
  nested: false,
  reordered: false,
  remarks: [],
  olderRemarks: 0,
  check: null,
};

export const AboutContext = createContext(NOTHING);
export const useAbout = () => useContext(AboutContext);

/** A note can be added to a run that has ended, which makes a new scene and no new version. */
export function useAboutAnswer(): About {
  const { scene } = useView();
  const isInScene = scene.answers?.some(([asked]) => asked.type === "about");
  const { value } = useAnswer("about", {}, isInScene ? "" : String(scene.serial));
  const known = useRef(NOTHING);
  if (value) known.current = value;
  return known.current;
}

/** The notes, scores and problems of one step. */
export function useBeside(index: number) {
  const { remarks, check } = useAbout();
  return {
    remarks: remarks.filter(({ step }) => step === index),
    problems: check?.problems.filter(({ steps }) => steps.includes(index)) ?? [],
  };
}
