import bash from "highlight.js/lib/languages/bash";
import diff from "highlight.js/lib/languages/diff";
import javascript from "highlight.js/lib/languages/javascript";
import json from "highlight.js/lib/languages/json";
import python from "highlight.js/lib/languages/python";
import sql from "highlight.js/lib/languages/sql";
import xml from "highlight.js/lib/languages/xml";
import yaml from "highlight.js/lib/languages/yaml";
import { createLowlight } from "lowlight";
import type { ComponentChildren } from "preact";

const lowlight = createLowlight({ bash, diff, javascript, json, python, sql, xml, yaml });
lowlight.registerAlias({ javascript: ["ts", "tsx", "typescript"], bash: ["shell", "console"] });

type Node = ReturnType<typeof lowlight.highlight>["children"][number];

function draw(node: Node): ComponentChildren {
  if (node.type === "text") return node.value;
  if (node.type !== "element") return null;
  return <span class={(node.properties.className as string[])[0]}>{node.children.map(draw)}</span>;
}

export function highlight(code: string, language: string): ComponentChildren {
  return lowlight.registered(language) ? lowlight.highlight(language, code).children.map(draw) : code;
}
