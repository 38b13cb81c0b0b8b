import assert from "node:assert/strict";
import { appendFileSync, cpSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { pathToFileURL } from "node:url";
import { REPOSITORY } from "../../sandbox";
import { Child } from "../../sandbox/processes";

export const readJson = (...path: string[]) => JSON.parse(readFileSync(join(...path), "utf8"));

/** The checkout's own versions, which are the likeliest to be in a cache. */
export const pinned = (...names: string[]) =>
  Object.fromEntries(names.map((name) => [name, readJson(REPOSITORY, "node_modules", name, "package.json").version]));

/** Runs a packaging tool. Unlike a child of the sandbox it keeps the user's registry, proxy and authorities. */
export async function tool(cwd: string, command: string, ...args: string[]): Promise<string> {
  // `npm test` and git hooks describe the checkout in variables, and these commands must not act on it.
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(npm_(package_|lifecycle_|config_local_prefix)|GIT_|NODE_TEST_CONTEXT)/.test(name),
  );
  const env = {
    ...Object.fromEntries(inherited),
    // Variables, because they also reach the install that npm runs inside a git dependency.
    // The install script of @pulumi/kubernetes downloads a plugin.
    npm_config_ignore_scripts: "true",
    npm_config_prefer_offline: "true",
    npm_config_audit: "false",
    npm_config_fund: "false",
    npm_config_update_notifier: "false",
  };
  const { code, stdout, output } = await new Child(command, args, { cwd, env }).exited;
  assert.equal(code, 0, `${command} ${args.join(" ")}:\n${output}`);
  return stdout;
}

function copyCheckout(to: string, manifestChanges: object): string {
  const filter = (path: string) => !/^(node_modules|\.git|\.tools(-.*)?|\.sandbox)$/.test(basename(path));
  cpSync(REPOSITORY, to, { recursive: true, filter });
  writeFileSync(join(to, "package.json"), JSON.stringify({ ...readJson(to, "package.json"), ...manifestChanges }));
  return to;
}

/** Gives the path of what `npm pack` makes of the present build. */
export async function pack(directory: string): Promise<string> {
  // npm 10 runs `prepare` even with --ignore-scripts. The build from source is left to `commitNewerBuild`.
  const copy = copyCheckout(join(directory, "packed"), { scripts: {} });
  return join(directory, (await tool(copy, "npm", "pack", "--silent", "--pack-destination", directory)).trim());
}

/** Gives the git URL of a later version, without dist/. Its provider creates the file named by `NEWER_BUILD_RAN`. */
export async function commitNewerBuild(directory: string): Promise<string> {
  // npm installs a git dependency's development packages and peers in order to build it, and only these take part.
  const needed = {
    devDependencies: {
      "@typescript/native": `npm:typescript@${pinned("@typescript/native")["@typescript/native"]}`,
      ...pinned("@types/node"),
    },
    peerDependencies: {},
    peerDependenciesMeta: {},
  };
  const copy = copyCheckout(join(directory, "repository"), { version: "99.0.0", ...needed });
  const mark = `if (process.env.NEWER_BUILD_RAN) require("node:fs").writeFileSync(process.env.NEWER_BUILD_RAN, "");\n`;
  appendFileSync(join(copy, "provider/pulumi/provider.ts"), mark);
  // The checkout's own build has read, checked and declared these types, which is most of the compiler's work.
  const config = readJson(copy, "tsconfig.json");
  Object.assign(config.compilerOptions, { noCheck: true, noResolve: true, isolatedModules: true, declaration: false });
  writeFileSync(join(copy, "tsconfig.json"), JSON.stringify(config));
  const settings = ["user.name=test", "user.email=test@example.com", "commit.gpgsign=false"];
  const git = (...args: string[]) => tool(copy, "git", ...settings.flatMap((each) => ["-c", each]), ...args);
  await git("init", "--quiet");
  await git("add", "--all");
  await git("commit", "--quiet", "--message", "A newer build");
  return `git+${pathToFileURL(copy)}`;
}
