// Builds the bundles that the Python package ships. With --check, fails if the committed ones are stale.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { build } from "esbuild";

const here = import.meta.dirname;
const { outputFiles, metafile } = await build({
  absWorkingDir: here,
  entryPoints: {
    widget: "src/widget.tsx",
    page: "src/page.tsx",
    codemirror: "src/editing/codemirror.ts",
    style: "src/styles/index.css",
  },
  outdir: "../agentvcr_nb/views/bundles",
  bundle: true,
  minify: true,
  format: "esm",
  target: ["chrome111", "firefox115", "safari16.4"],
  write: false,
  metafile: true,
});

const packages = new Set(
  Object.keys(metafile.inputs).flatMap((path) => path.match(/^node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? []),
);
const licences = [...packages]
  .sort()
  .map(
    (path) => `${path.replace("node_modules/", "")}\n\n${readFileSync(join(here, path, "LICENSE"), "utf8")}`,
  );
const files = [
  ...outputFiles,
  { path: join(here, "../agentvcr_nb/views/bundles/LICENSES.txt"), text: licences.join("\n----\n\n") },
];

for (const { path, text } of files) {
  if (!process.argv.includes("--check")) {
    writeFileSync(path, text);
    console.log(`${basename(path)}: ${(Buffer.byteLength(text) / 1000).toFixed(0)} KB`);
  } else if (!existsSync(path) || readFileSync(path, "utf8") !== text) {
    console.error(`${basename(path)} is stale. Run "npm run build" in widgets/ and commit the result.`);
    process.exitCode = 1;
  }
}
