import { execFileSync } from "node:child_process";
import { hash } from "node:crypto";
import { existsSync, globSync, mkdirSync, readFileSync, renameSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";

const MANIFEST = join(__dirname, "../../../package.json");
const FILL = join(__dirname, "fill-snapshot.js");
const DIST = join(MANIFEST, "../dist");
const FOLDER = join(MANIFEST, "../.sandbox/snapshots");
const HOUR = 3_600_000;

/** What nearly every run of the product loads. */
const LIBRARIES = ["zod", "yaml", "@aws-sdk/client-sts", "@aws-sdk/client-eks", "@smithy/signature-v4"];

interface Kind {
  packages: string[];
  /** Modules in dist/, which are loaded with all that they import. */
  product?: string[];
  /** The vocabulary that the product's host would set first. */
  language?: string;
  flags: string;
  /** Flags that act only from the command line. */
  options?: string[];
}

/** With this, as from Node 24 on, `AsyncLocalStorage` needs no hook on each promise. The other hosts run without it. */
const CONTEXT_FRAMES = "--experimental-async-context-frame";
/** Most of Pulumi's processes then end before their first full collection. */
const ROOMY = ["--initial-old-space-size=128", "--min-semi-space-size=16"];
/** A new hash seed guards against hostile keys, and costs a tenth of the start. */
const PULUMI_OPTIONS = [...ROOMY, CONTEXT_FRAMES, "--no-rehash-snapshot"];

/**
 * Each has the flags that such a program would set itself. Most of them end before optimised code has repaid the time
 * spent compiling it.
 */
const KINDS = {
  test: {
    packages: LIBRARIES,
    flags: "",
    options: ["--initial-old-space-size=256", "--min-semi-space-size=32", "--max-semi-space-size=32", CONTEXT_FRAMES],
  },
  command: { packages: LIBRARIES, flags: "--no-opt --heap-growing-percent=30" },
  terraform: {
    packages: [...LIBRARIES, "@grpc/grpc-js", "protobufjs", "selfsigned"],
    product: ["provider/terraform/provider", "provider/resources"],
    language: "terraform",
    flags: "--no-opt --heap-growing-percent=30",
  },
  program: {
    packages: ["@pulumi/pulumi", "@pulumi/pulumi/cmd/run/tracing", "@pulumi/aws", "@pulumi/kubernetes"],
    product: ["provider", "components"],
    flags: "--no-opt --allow-natives-syntax",
    options: PULUMI_OPTIONS,
  },
  provider: {
    packages: ["@pulumi/pulumi", ...LIBRARIES],
    product: ["provider/pulumi/provider", "provider/resources"],
    flags: "--allow-natives-syntax",
    options: PULUMI_OPTIONS,
  },
} satisfies Record<string, Kind>;

export type SnapshotKind = keyof typeof KINDS;
export const SNAPSHOT_KINDS = Object.keys(KINDS) as SnapshotKind[];

let stamp: string | undefined;

/** Names the build that this process first saw. It is empty if there was none. */
function buildStamp(): string {
  stamp ??= globSync("**/*.js", { cwd: DIST })
    .sort()
    .map((file) => file + statSync(join(DIST, file)).mtimeMs)
    .join();
  return stamp;
}

/** Each build has snapshots of its own. A recent one stays, since a run may still be using it. */
function removeOld(kind: SnapshotKind): void {
  for (const file of globSync(join(FOLDER, `${kind}-*`))) {
    const madeAt = statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;
    if (Date.now() - madeAt > HOUR) rmSync(file, { force: true });
  }
}

/**
 * A start-up snapshot for Node, which is made if it is missing. Without one, most programs that a test starts spend
 * longer loading modules than working.
 */
export function snapshotFile(kind: SnapshotKind): string {
  const { product = [], ...rest }: Kind = KINDS[kind];
  const build = product.length > 0 ? buildStamp() : "";
  // The tests keep every core busy, so a collection would only wait for its helper threads.
  const flags = `${rest.flags} --no-parallel-scavenge`;
  const contents = { ...rest, flags, product: build ? product : [], from: MANIFEST };
  const installed = statSync(join(MANIFEST, "../node_modules/.package-lock.json")).mtimeMs;
  const inputs = [process.execPath, process.versions, installed, contents, build, readFileSync(FILL, "utf8")];
  const file = join(FOLDER, `${kind}-${hash("sha1", JSON.stringify(inputs))}.blob`);
  if (existsSync(file)) return file;

  const draft = `${file}.${process.pid}`;
  const settings = JSON.stringify({ ...contents, http2Constants: require("node:http2").constants });
  const args = [...(contents.options ?? []), `--snapshot-blob=${draft}`, "--build-snapshot", FILL, settings];
  mkdirSync(FOLDER, { recursive: true });
  removeOld(kind);
  execFileSync(process.execPath, args, { env: {}, encoding: "utf8", stdio: "pipe" });
  renameSync(draft, file);
  return file;
}

/** Node's options for starting from that snapshot. */
export function startOptions(kind: SnapshotKind): string[] {
  const { options = [] }: Kind = KINDS[kind];
  return [...options, `--snapshot-blob=${snapshotFile(kind)}`];
}
