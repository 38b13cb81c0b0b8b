import assert from "node:assert/strict";
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { after, describe, it } from "node:test";
import { runInNewContext } from "node:vm";
import { PROVIDER_STUB } from "../../provider/pulumi/stub";
import { temporaryDirectory } from "../sandbox/processes";

describe("the stored stub", () => {
  const temporary = temporaryDirectory();
  after(temporary.remove);
  let layouts = 0;

  /** Lays out folders with these manifests and links, and runs the stub in `app`. It gives the folder that it loaded. */
  function load(packages: Record<string, object>, links: Record<string, string> = {}): string {
    const root = join(temporary.path, String(layouts++));
    for (const [folder, manifest] of Object.entries({ app: {}, ...packages })) {
      mkdirSync(join(root, folder), { recursive: true });
      writeFileSync(join(root, folder, "package.json"), JSON.stringify(manifest));
      writeFileSync(join(root, folder, "entry.js"), `exports.createProvider = () => ${JSON.stringify(folder)};`);
    }
    for (const [link, target] of Object.entries(links)) {
      mkdirSync(dirname(join(root, link)), { recursive: true });
      symlinkSync(join(root, target), join(root, link));
    }
    const context = { exports: {}, process: { cwd: () => join(root, "app") }, require: (id: string) => require(id) };
    return runInNewContext(`${PROVIDER_STUB}; exports.handler()`, context);
  }

  const library = { name: "eks-converge", pulumiDynamicProvider: "./entry.js" };
  const app = { dependencies: { "@acme/platform": "1" } };
  const platform = { dependencies: { "eks-converge": "1" } };

  it("prefers the project's own copy to the workspace's", () => {
    const hoisted = { "node_modules/eks-converge": library };
    assert.equal(load(hoisted), "node_modules/eks-converge");
    assert.equal(load({ ...hoisted, "app/node_modules/eks-converge": library }), "app/node_modules/eks-converge");
  });

  it("finds a copy nested in a component package", () => {
    const nested = "app/node_modules/@acme/platform/node_modules/eks-converge";
    assert.equal(load({ app, "app/node_modules/@acme/platform": platform, [nested]: library }), nested);
  });

  it("finds a component package's copy in pnpm's store", () => {
    const real = "app/node_modules/.pnpm/eks-converge@1/node_modules/eks-converge";
    const beside = "app/node_modules/.pnpm/@acme+platform@1/node_modules";
    const links = { "app/node_modules/@acme/platform": `${beside}/@acme/platform`, [`${beside}/eks-converge`]: real };
    assert.equal(load({ app, [`${beside}/@acme/platform`]: platform, [real]: library }, links), real);
  });

  it("says what to do when the package is missing, even among circular dependencies", () => {
    const packages = { app, "app/node_modules/@acme/platform": app };
    assert.throws(() => load(packages), /eks-converge is not installed in this project/);
  });
});
