// Builds the bundles that the Python package ships. With --check, fails if the committed ones are stale.
//
// A file in src/lazy/ is a part: a bundle of its own, which a widget asks the kernel for on first use
// (see src/link/lazy.ts). It takes from widget.js each module that is in there, so there is one preact and
// one of each context. page.js has its parts built in, except those that start with NEEDS_KERNEL.
import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join, parse, relative } from "node:path";
import { build, transform } from "esbuild";

const here = import.meta.dirname;
const outdir = join(here, "../agentvcr_nb/views/bundles");
const lazy = join(here, "src/lazy");
const NEEDS_KERNEL = "// Needs a kernel.";
const target = ["chrome111", "firefox115", "safari16.4"];
const results = [];

const nameOf = (path) => relative(here, path).replaceAll("\\", "/");

function bundle(entryPoints, plugins = [], options = {}) {
  const common = { bundle: true, minify: true, format: "esm", write: false, metafile: true };
  return build({ absWorkingDir: here, entryPoints, outdir, target, plugins, ...common, ...options });
}

/** A plugin that has `replace` give the source of each script that it wants to stand in for. */
function standIn(name, replace) {
  return {
    name,
    setup: (plugin) =>
      plugin.onLoad({ filter: /./ }, async ({ path }) => {
        const contents = await replace(path);
        return contents && { contents, resolveDir: here };
      }),
  };
}

const isPart = (path) => parse(path).dir === lazy;
const stub = (path) => `export const partName = ${JSON.stringify(parse(path).name)};`;
const stubs = (wanted) => standIn("parts", (path) => (isPart(path) && wanted(path) ? stub(path) : null));

/** A style sheet that a script imports comes with that script. */
const sheets = standIn("sheets", async (path) => {
  if (!path.endsWith(".css")) return null;
  const { code } = await transform(readFileSync(path, "utf8"), { loader: "css", minify: true, target });
  return `import { addSheet } from "./src/link/sheets"; addSheet(${JSON.stringify(code)});`;
});

/** Leaves out the modules that widget.js has, and notes in `used` which of them are needed. */
function borrowing(inWidget, used) {
  return {
    name: "borrowing",
    setup: (plugin) =>
      plugin.onResolve({ filter: /./ }, async ({ path, kind, resolveDir, pluginData }) => {
        if (pluginData || kind === "entry-point") return null;
        const found = await plugin.resolve(path, { kind, resolveDir, pluginData: true });
        const name = nameOf(found.path);
        if (isPart(found.path) || !(name in inWidget)) return null;
        used.add(name);
        return { path: name, external: true };
      }),
  };
}

const lending = (names) =>
  standIn("lending", (path) => {
    if (nameOf(path) !== "src/link/lent.ts") return null;
    const imports = names.map((name, at) => `import * as m${at} from "./${name}";`);
    const entries = names.map((name, at) => `"${name}": m${at}`);
    const parts = results.map(({ outputFiles }) => outputFiles[0].text).join();
    const edition = createHash("sha256").update(parts).digest("hex").slice(0, 8);
    return `${imports.join("")} export const edition = "${edition}", lent = () => ({ ${entries} });`;
  });

const widget = (lent) => bundle({ widget: "src/widget.tsx" }, [stubs(() => true), sheets, lending(lent)]);

const inWidget = (await widget([])).metafile.inputs;
const borrowed = new Set();
for (const file of readdirSync(lazy).sort()) {
  const entry = join(lazy, file);
  const plugins = [stubs((path) => path !== entry), sheets, borrowing(inWidget, borrowed)];
  const wrapped = { banner: { js: "export default(require,module)=>{" }, footer: { js: "}" }, format: "cjs" };
  results.push(await bundle({ [`part-${parse(file).name}`]: entry }, plugins, wrapped));
}
results.push(
  await widget([...borrowed].sort()),
  await bundle({ page: "src/page.tsx" }, [
    stubs((path) => readFileSync(path, "utf8").startsWith(NEEDS_KERNEL)),
    sheets,
  ]),
  await bundle({ style: "src/styles/index.css" }),
);
if (existsSync(join(here, "src/editing/codemirror.ts")))
  results.push(await bundle({ codemirror: "src/editing/codemirror.ts" }));

const inputs = results.flatMap(({ metafile }) => Object.keys(metafile.inputs));
const packages = new Set(inputs.flatMap((path) => path.match(/^node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? []));
const licences = [...packages].sort().map((path) => {
  const file = readdirSync(join(here, path)).find((name) => /^licen[cs]e/i.test(name));
  return `${path.replace("node_modules/", "")}\n\n${readFileSync(join(here, path, file), "utf8")}`;
});
const files = [
  ...results.flatMap(({ outputFiles }) => outputFiles),
  { path: join(outdir, "LICENSES.txt"), text: licences.join("\n----\n\n") },
];

const checking = process.argv.includes("--check");
function stale(name) {
  console.error(`${name} is stale. Run "npm run build" in widgets/ and commit the result.`);
  process.exitCode = 1;
}
for (const name of readdirSync(outdir)) {
  if (files.some(({ path }) => basename(path) === name)) continue;
  if (checking) stale(name);
  else rmSync(join(outdir, name));
}
for (const { path, text } of files) {
  if (!checking) {
    writeFileSync(path, text);
    console.log(`${basename(path)}: ${(Buffer.byteLength(text) / 1000).toFixed(0)} KB`);
  } else if (!existsSync(path) || readFileSync(path, "utf8") !== text) stale(basename(path));
}
