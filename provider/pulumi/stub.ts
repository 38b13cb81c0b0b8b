/**
 * The provider that Pulumi stores in state. It only finds the installed package and loads the file that its manifest
 * names, so an upgrade causes no diff and reaches destroy too. It looks from the project's folder, then through the
 * project's dependencies (pnpm hides those of a component package), then from beside `@pulumi/pulumi`.
 *
 * Stored copies of this text outlive every release: `pulumiDynamicProvider` and `createProvider` must stay.
 */
export const PROVIDER_STUB = `// eks-converge provider stub 1
exports.handler = () => {
  const fs = require("fs"), path = require("path");
  const manifest = (dir) => { try { return JSON.parse(fs.readFileSync(path.join(dir, "package.json"), "utf8")); } catch { return {}; } };
  const upward = (dir) => dir === path.dirname(dir) ? [dir] : [dir, ...upward(path.dirname(dir))];
  const find = (name, from) => {
    const found = upward(from).map((dir) => path.join(dir, "node_modules", name)).find((dir) => fs.existsSync(dir));
    return found && fs.realpathSync(found);
  };
  const load = (dir) => require(path.join(dir, manifest(dir).pulumiDynamicProvider)).createProvider();
  const places = new Set(upward(process.cwd()));
  for (const place of places) {
    const { name, dependencies, devDependencies } = manifest(place);
    const dir = name === "eks-converge" ? place : find("eks-converge", place);
    if (dir) return load(dir);
    for (const other of Object.keys({ ...dependencies, ...devDependencies })) places.add(find(other, place) || place);
  }
  const dir = require.main && find("eks-converge", path.dirname(require.main.filename));
  if (dir) return load(dir);
  throw new Error("eks-converge is not installed in this project. Install it, even if only to destroy its resources.");
};
`;
