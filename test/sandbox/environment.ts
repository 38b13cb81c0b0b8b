import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import type { Credentials } from "./aws/iam";
import { type SnapshotKind, startOptions } from "./node/snapshots";

export const REPOSITORY = resolve(__dirname, "../..");

/** Tests take shortcuts through Pulumi's start-up. The benchmark and the demo do not, so they time what a user gets. */
export const UNDER_TEST = process.env.NODE_TEST_CONTEXT !== undefined;

/** Node's options for starting a program of this kind quickly. */
export const snapshotOptions = (kind: SnapshotKind): string[] => (UNDER_TEST ? startOptions(kind) : []);

/** Variables to set; `undefined` removes one. */
export type Environment = Record<string, string | undefined>;

/** Whatever could point a child at a real account, cluster, backend or proxy, or make it report to the test runner. */
const UNWANTED =
  /^(AWS_|GOOGLE_|CLOUDSDK_|PULUMI_|VAULT_|OTEL_|KUBERNETES_|KUBECONFIG$|METADATA_SERVER_|CHECKPOINT_|NODE_TEST_CONTEXT$)|_PROXY$/i;

export function cleanEnvironment(): Environment {
  // Nothing on loopback needs extra authorities, and loading a bundle of them doubles the time Node takes to start.
  const { NODE_EXTRA_CA_CERTS: _, ...inherited } = process.env;
  return Object.fromEntries(Object.entries(inherited).filter(([name]) => !UNWANTED.test(name)));
}

export function onPath(program: string): string | undefined {
  const candidates = (process.env.PATH ?? "").split(delimiter).map((directory) => join(directory, program));
  return candidates.find(existsSync);
}

export const shellLine = (...words: string[]): string =>
  words.map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(" ");

/** The commands that give `env` to another shell, whatever real account or proxy that shell was set up for. */
export function shellCommands(env: Environment): string[] {
  const inherited = cleanEnvironment();
  const own = Object.entries(env).filter(([name, value]) => value !== undefined && value !== inherited[name]);
  return [
    `for name in $(env | grep -oE '^[A-Za-z_][A-Za-z0-9_]*=' | tr -d = | grep -iE '${UNWANTED.source}'); do unset "$name"; done`,
    ...own.map(([name, value]) => `export ${name}=${shellLine(value!)}`),
  ];
}

export function credentialVariables(credentials: Credentials | undefined): Environment {
  return {
    AWS_ACCESS_KEY_ID: credentials?.accessKeyId,
    AWS_SECRET_ACCESS_KEY: credentials?.secretAccessKey,
    AWS_SESSION_TOKEN: credentials?.sessionToken,
  };
}

export function endpointVariables(url: string, services: string[]): Environment {
  return Object.fromEntries(services.map((name) => [`AWS_ENDPOINT_URL_${name.toUpperCase()}`, url]));
}

/** Replaces the credentials file. The sandbox keeps its default identity there, so a test can rotate it mid-run. */
export function writeCredentialsFile(path: string, profiles: Record<string, Credentials>): void {
  const sections = Object.entries(profiles).map(([name, { accessKeyId, secretAccessKey, sessionToken }]) => {
    const token = sessionToken ? `aws_session_token = ${sessionToken}\n` : "";
    return `[${name}]\naws_access_key_id = ${accessKeyId}\naws_secret_access_key = ${secretAccessKey}\n${token}`;
  });
  writeFileSync(path, sections.join("\n"));
}

function nodeOptions(kind: SnapshotKind, ...preloads: string[]): string {
  const options = [...snapshotOptions(kind), ...preloads.map((file) => `--require=${file}`)];
  return options.map((option) => JSON.stringify(option)).join(" ");
}

/** Variables with which each Node program in a command's tree keeps a compile cache, and first loads `preloads`. */
export function compileCacheVariables(kind: SnapshotKind, ...preloads: string[]): Environment {
  return {
    NODE_COMPILE_CACHE: undefined,
    NODE_OPTIONS: nodeOptions(kind, join(__dirname, "node/compile-cache.js"), ...preloads),
  };
}

/** Puts the built command line in `bin`, as an install does. */
export function linkCli(bin: string): void {
  const script = `#!/bin/sh\nexec node '${join(REPOSITORY, "dist/provider/cli/main.js")}' "$@"\n`;
  mkdirSync(bin, { recursive: true });
  writeFileSync(join(bin, "eks-converge"), script, { mode: 0o755 });
}

/** A short-lived program spends less time in page faults if `malloc` takes memory in large pieces and keeps it. */
const KEEP_MEMORY = ["hugetlb=1", "top_pad=0x1000000", "mmap_threshold=0x2000000", "trim_threshold=0x10000000"];

/** The whole environment of a child that must find nothing outside `directory` and the AWS stand-in. */
export function createEnvironment(
  directory: string,
  aws: { url: string; region: string; serviceNames: string[]; admin: { credentials: Credentials } },
): Environment {
  const bin = join(directory, "bin");
  mkdirSync(bin, { recursive: true });
  writeFileSync(join(directory, "aws-config"), "");
  writeCredentialsFile(join(directory, "aws-credentials"), { default: aws.admin.credentials });
  return {
    ...cleanEnvironment(),
    PATH: [bin, process.env.PATH].join(delimiter),
    ...endpointVariables(aws.url, aws.serviceNames),
    AWS_REGION: aws.region,
    AWS_CONFIG_FILE: join(directory, "aws-config"),
    AWS_SHARED_CREDENTIALS_FILE: join(directory, "aws-credentials"),
    AWS_EC2_METADATA_DISABLED: "true",
    AWS_PAGER: "",
    METADATA_SERVER_DETECTION: "none",
    // Left unset, google-auth-library would fall back on the user's own gcloud login.
    GOOGLE_APPLICATION_CREDENTIALS: join(directory, "google-credentials.json"),
    // Left unset, kubectl would read the user's own ~/.kube.
    KUBECONFIG: join(directory, "kubeconfig"),
    KUBECACHEDIR: join(directory, "kube-cache"),
    CHECKPOINT_DISABLE: "1",
    PULUMI_HOME: join(directory, "pulumi-home"),
    PULUMI_SKIP_UPDATE_CHECK: "true",
    PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION: "true",
    NODE_COMPILE_CACHE: join(REPOSITORY, ".sandbox", "compile-cache"),
    NODE_OPTIONS: nodeOptions("command"),
    ...(UNDER_TEST && { GLIBC_TUNABLES: KEEP_MEMORY.map((each) => `glibc.malloc.${each}`).join(":") }),
  };
}

/** Makes `environment` this process's whole environment, until the function returned is called. */
export function applyEnvironment(environment: Environment): () => void {
  const replace = (next: Environment) => {
    for (const name of Object.keys(process.env)) if (next[name] === undefined) delete process.env[name];
    for (const [name, value] of Object.entries(next)) if (value !== undefined) process.env[name] = value;
  };
  const before = { ...process.env };
  replace(environment);
  return () => replace(before);
}
