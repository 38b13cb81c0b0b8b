import { execFileSync } from "node:child_process";
import { hash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, renameSync, statSync } from "node:fs";
import { dirname, join } from "node:path";

const MANIFEST = join(__dirname, "../../../package.json");
const FILL = join(__dirname, "fill-snapshot.js");

/** What nearly every run of the product loads. The product itself is never in a snapshot. */
const LIBRARIES = ["zod", "yaml", "@aws-sdk/client-sts", "@aws-sdk/client-eks", "@smithy/signature-v4"];

/**
 * Each has the flags that such a program would set itself. Most of them end before optimised code has repaid the time
 * spent compiling it.
 */
const KINDS = {
  test: { packages: LIBRARIES, flags: "" },
  command: { packages: LIBRARIES, flags: "--no-opt --heap-growing-percent=30" },
  terraform: {
    packages: [...LIBRARIES, "@grpc/grpc-js", "protobufjs", "selfsigned"],
    flags: "--no-opt --heap-growing-percent=30",
  },
  program: { packages: ["@pulumi/pulumi", "@pulumi/pulumi/cmd/run/tracing"], flags: "--no-opt --allow-natives-syntax" },
  provider: { packages: ["@pulumi/pulumi", ...LIBRARIES], flags: "--allow-natives-syntax" },
};

export type SnapshotKind = keyof typeof KINDS;
export const SNAPSHOT_KINDS = Object.keys(KINDS) as SnapshotKind[];

/**
 * A start-up snapshot for Node, which is made if it is missing. Without one, most programs that a test starts spend
 * longer loading packages than working.
 */
export function snapshotFile(kind: SnapshotKind): string {
  const installed = statSync(join(MANIFEST, "../node_modules/.package-lock.json")).mtimeMs;
  const inputs = [process.execPath, process.versions, MANIFEST, installed, KINDS[kind], readFileSync(FILL, "utf8")];
  const file = join(MANIFEST, "../.sandbox/snapshots", `${kind}-${hash("sha1", JSON.stringify(inputs))}.blob`);
  if (existsSync(file)) return file;

  const draft = `${file}.${process.pid}`;
  const settings = JSON.stringify({ ...KINDS[kind], from: MANIFEST, http2Constants: require("node:http2").constants });
  const args = [`--snapshot-blob=${draft}`, "--build-snapshot", FILL, settings];
  mkdirSync(dirname(file), { recursive: true });
  execFileSync(process.execPath, args, { env: {}, encoding: "utf8", stdio: "pipe" });
  renameSync(draft, file);
  return file;
}
