// Builds the committed bundle. `--check` fails if that is out of date.
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, relative } from "node:path";
import { build } from "esbuild";
import { FONT_PACKAGE, mathFont } from "./math-font.mjs";

const OUT = "../agentwidget/static";
const MOST_CORE_BYTES = 250_000;
const IS_CHECK = process.argv.includes("--check");
const packages = new Set([FONT_PACKAGE]);

async function bundle(options) {
  const { outputFiles, metafile } = await build({
    bundle: true,
    minify: true,
    write: false,
    metafile: true,
    format: "esm",
    target: ["chrome114", "firefox125", "safari17"],
    legalComments: "none",
    preserveSymlinks: true,
    alias: {
      "punycode.js": "./src/markdown/hosts-as-written.ts",
      entities: "./src/markdown/named-characters.ts",
    },
    loader: { ".woff2": "dataurl" },
    ...options,
    // Libraries must not register with a host's AMD loader.
    define: { "define.amd": "false", ...options.define },
  });
  const inputs = Object.keys(metafile.inputs);
  for (const input of inputs) {
    const folder = input.match(/^.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0];
    if (folder) packages.add(folder);
  }
  return { text: outputFiles[0].text, inputs };
}

async function stylesOf(path) {
  if (!existsSync(path)) return '""';
  // Temml's styles name a font that it does not ship. math.css declares ours in its place.
  const { text } = await bundle({ entryPoints: [path], external: ["*/STIXTwoMath.woff2"] });
  return JSON.stringify(text.replace(/@font-face\{font-family:STIX2;.*?\}/, ""));
}

/** Leaves the core's modules out of a chunk, and adds those that it imports to `shared`. */
function fromCore(inCore, shared) {
  const setup = (builder) =>
    builder.onResolve({ filter: /./ }, async ({ path, kind, resolveDir, pluginData }) => {
      if (pluginData) return;
      const found = await builder.resolve(path, { kind, resolveDir, pluginData: true });
      const module = relative(".", found.path).replaceAll("\\", "/");
      if (!inCore.includes(module)) return;
      shared.add(module);
      return { path: module, external: true };
    });
  return { name: "from-core", setup };
}

/** A module for `src/ui/chunks.tsx`. It cannot import the core, which has no address. */
async function chunk(name, plugin) {
  const entryPoints = [`src/chunks/${name}.ts`];
  const { text } = await bundle({ entryPoints, format: "cjs", plugins: [plugin] });
  const styles = await stylesOf(`src/chunks/${name}.css`);
  const body = `const module={};${text}return module.exports`;
  return `export const styles=${styles};export default require=>{${body}}\n`;
}

async function core(shared = []) {
  const contents = [
    'export * from "./src/core"; import { share } from "./src/ui/chunks";',
    ...shared.map((path, at) => `import * as m${at} from "./${path}";`),
    `share({ ${shared.map((path, at) => `"${path}": m${at}`)} });`,
  ].join("\n");
  const define = { STYLES: await stylesOf("src/styles/index.css") };
  return bundle({ stdin: { contents, resolveDir: "." }, define });
}

function notice(folder) {
  const { name, version } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
  const licence = readdirSync(folder).find((file) => /^licen[cs]e/i.test(file));
  return `${name} ${version}\n\n${readFileSync(`${folder}/${licence}`, "utf8").trim()}\n`;
}

// The HTML export reads the font too. It takes seconds to make, so delete it to make it again.
const FONT = `${OUT}/math.woff2`;
if (!existsSync(FONT) && !IS_CHECK) writeFileSync(FONT, await mathFont());

const files = {};
const shared = new Set();
const plugin = fromCore((await core()).inputs, shared);
for (const file of readdirSync("src/chunks").filter((name) => name.endsWith(".ts"))) {
  const name = basename(file, ".ts");
  files[`chunks/${name}.js`] = await chunk(name, plugin);
}
files["core.js"] = (await core([...shared].sort())).text;
if (Buffer.byteLength(files["core.js"]) > MOST_CORE_BYTES) {
  throw new Error("The core is over 250 KB. Move what most turns never need to src/chunks/.");
}
// A chunk is loaded once for each core, so a change to one must change the hash too.
const hash = createHash("sha256").update(Object.values(files).join()).digest("hex").slice(0, 16);
const define = { CORE_HASH: JSON.stringify(hash) };
files["widget.js"] = (await bundle({ entryPoints: ["src/index.ts"], define })).text;
files["NOTICES.txt"] = [...packages]
  .sort()
  .map(notice)
  .join(`\n${"-".repeat(72)}\n\n`);

if (!IS_CHECK) rmSync(`${OUT}/chunks`, { recursive: true, force: true });
mkdirSync(`${OUT}/chunks`, { recursive: true });
for (const [name, text] of Object.entries(files)) {
  if (!IS_CHECK) writeFileSync(`${OUT}/${name}`, text);
  else if (readFileSync(`${OUT}/${name}`, "utf8") !== text) {
    throw new Error(
      `agentwidget/static/${name} is stale. Run "npm run build" in js/ and commit it.`,
    );
  }
  console.log(`${name}: ${Math.round(Buffer.byteLength(text) / 1000)} KB`);
}
