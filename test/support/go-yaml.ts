/**
 * The Go YAML parser that aws-iam-authenticator uses, reached through kubectl, as a judge that shares no code with the
 * product.
 *
 * kubectl prints only Kubernetes objects, so a text is nested in one, shifted so that its indentation keeps its meaning.
 * What nesting would change is handled apart: a BOM, directives and document markers are cut off, and any text that
 * needed that, or fails when nested, is also parsed as it stands, which tells errors exactly.
 *
 * Limits: the value before an ignored tail is that of the longest prefix that parses; `%TAG` handles give an error;
 * content on the `---` line must not be a block scalar; whole numbers past 2^53 lose digits.
 * A batch of valid texts costs one kubectl run, and a single one none. Each invalid or unusual text costs up to two more.
 */
import { type ChildProcessWithoutNullStreams, execFile, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import type { Socket } from "node:net";
import { devNull, tmpdir } from "node:os";
import { join, resolve } from "node:path";

export type GoResult = { value: unknown } | { error: string };

export interface AuthenticatorEntry {
  principal: string;
  username: string;
  groups: string[];
  sso?: { permissionSetName: string; accountId: string };
}

const KUBECTL = resolve(__dirname, "../../.tools/bin/kubectl");
const BREAK = "\\r\\n\\u0085\\u2028\\u2029";
const LINE_START = new RegExp(`(?<=^|[${BREAK}])(?=[^${BREAK}])`, "g");
const MARKER = new RegExp(`(?<=^|[${BREAK}])(?:---|\\.\\.\\.)(?=[ \\t${BREAK}]|$)`);
const HEAD = new RegExp(`^(?:(?:%[^${BREAK}]*| *(?:#[^${BREAK}]*)?)[${BREAK}])*---(?=[ \\t${BREAK}]|$)[ \\t]*`);

/** What Go makes of each text as a stand-alone YAML document. */
export async function goYaml(texts: string[]): Promise<GoResult[]> {
  const [only = ""] = texts;
  const isPlain = texts.length === 1 && firstDocument(only) === only && !endsInBlockScalar(only);
  const streamed = isPlain && (await stream.read(only));
  if (streamed) return [streamed];
  return inFolder(async (folder) => {
    const bodies = texts.map(firstDocument);
    const batch = await readNested(folder, bodies);
    const results: GoResult[] = [];
    for (const [index, text] of texts.entries()) {
      const body = bodies[index]!;
      const nested = endsInBlockScalar(body) ? await readNestedVerbatim(folder, body) : batch[index];
      const error = nested && body === text ? undefined : await standAloneError(folder, text);
      results.push(error ? { error } : (nested ?? (await readBeforeTail(folder, body))));
    }
    return results;
  });
}

/** The entries that the authenticator takes from each text of an aws-auth key. One that it cannot parse gives none. */
export async function authenticatorReads(
  key: "mapRoles" | "mapUsers" | "mapAccounts",
  texts: string[],
): Promise<AuthenticatorEntry[][]> {
  const parsed = texts.map((text) => (/^[\t-\r \u0085\u00a0]*(``|"")?[\t-\r \u0085\u00a0]*$/.test(text) ? "" : text));
  const lists = (await goYaml(parsed)).map(listIn);
  if (key !== "mapAccounts") return lists.map((list) => list.map((item) => decodeEntry(key, item)));

  // Accounts are decoded straight into strings, so `012` keeps its spelling. A prefix makes kubectl keep it too.
  const prefixed = parsed.map((text, index) =>
    lists[index]!.some((item) => typeof item === "number" || typeof item === "boolean")
      ? firstDocument(text).replace(/(?<=^|[\s[,])(?=[\w.+]|-[\d.])/g, "§")
      : "",
  );
  const spellings = (await goYaml(prefixed)).map(listIn);
  return lists.map((list, index) =>
    list.flatMap((item, position) => {
      if (typeof item === "object" && item !== null) return [];
      const spelling = String(spellings[index]![position] ?? item).replaceAll("§", "");
      return [{ principal: typeof item === "string" ? item : item === null ? "" : spelling, username: "", groups: [] }];
    }),
  );
}

function listIn(result: GoResult): unknown[] {
  return "value" in result && Array.isArray(result.value) ? result.value : [];
}

/** Go's JSON decoder: keys arrive sorted and match in any case, and a value of the wrong type changes nothing. */
function decodeEntry(key: "mapRoles" | "mapUsers", item: unknown): AuthenticatorEntry {
  const valuesOf = (object: unknown, name: string): unknown[] =>
    Object.entries(isObject(object) ? object : {})
      .filter(([field]) => new RegExp(`^${name}$`, "iu").test(field))
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(([, value]) => value);
  const textOf = (objects: unknown[], name: string): string =>
    objects.flatMap((object) => valuesOf(object, name)).findLast((value) => typeof value === "string") ?? "";

  let groups: string[] = [];
  for (const value of valuesOf(item, "groups")) {
    if (value === null) groups = [];
    if (Array.isArray(value))
      groups = value.map((group, at) => (typeof group === "string" ? group : (groups[at] ?? "")));
  }
  const principal = textOf([item], key === "mapRoles" ? "rolearn" : "userarn");
  const entry = { principal, username: textOf([item], "username"), groups };
  const matchers = key === "mapRoles" ? valuesOf(item, "sso") : [];
  const sso = matchers.slice(matchers.lastIndexOf(null) + 1).filter(isObject);
  if (sso.length === 0) return entry;
  return {
    ...entry,
    sso: { permissionSetName: textOf(sso, "permissionSetName"), accountId: textOf(sso, "accountID") },
  };
}

function isObject(value: unknown): value is object {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

function firstDocument(text: string): string {
  return text
    .replace(/^\ufeff/, "")
    .replace(HEAD, "")
    .split(MARKER)[0]!;
}

/** kubectl's file reader adds a missing final newline, which a block scalar would take in. */
function endsInBlockScalar(body: string): boolean {
  return !body.endsWith("\n") && /[|>][-+\d]*(\s|$)/.test(body);
}

function nest(body: string, name = 0): string {
  return `apiVersion: test/v1\nkind: Text\nmetadata: {name: "${name}"}\nvalue:\n${body.replace(LINE_START, " ")}`;
}

/**
 * One kubectl that reads documents from a pipe, since starting it costs a hundred times as much as a parse. It exits at
 * an invalid text, and when this process ends.
 */
class KubectlStream {
  private child: ChildProcessWithoutNullStreams | undefined;
  private last: Promise<unknown> = Promise.resolve();

  /** `undefined` if the text does not parse when nested. */
  read(body: string): Promise<{ value: unknown } | undefined> {
    const result = this.last.then(() => this.exchange(nest(body)));
    this.last = result.catch(() => {});
    return result;
  }

  private exchange(document: string): Promise<{ value: unknown } | undefined> {
    const child = this.child ?? this.start();
    const stdout = child.stdout as Socket;
    return new Promise((done, fail) => {
      let printed = "";
      const finish = (result?: { value: unknown }) => {
        stdout.off("data", onData).unref();
        child.off("close", onClose).off("error", fail).unref();
        done(result);
      };
      const onClose = () => finish();
      const onData = (chunk: string) => {
        printed += chunk;
        if (printed.endsWith("\n}\n")) finish({ value: JSON.parse(printed).value });
      };
      stdout.on("data", onData).ref();
      child.on("close", onClose).on("error", fail).ref();
      child.stdin.write(`${document}${document.endsWith("\n") ? "" : "\n"}---\n`);
    });
  }

  private start(): ChildProcessWithoutNullStreams {
    const env = { HOME: join(tmpdir(), randomUUID()), KUBECONFIG: devNull };
    const child = spawn(KUBECTL, ["label", "--local", "-f", "-", "a=b", "-o", "json"], { env });
    child.stdout.setEncoding("utf8");
    child.stderr.resume();
    for (const pipe of [child.stdin, child.stderr]) (pipe as Socket).on("error", () => {}).unref();
    // kubectl waits for the first 4,096 bytes, to tell JSON from YAML.
    child.stdin.write(`${"#".repeat(4096)}\n`);
    this.child = child.on("close", () => (this.child = undefined));
    return child;
  }
}

const stream = new KubectlStream();

async function readNested(folder: string, bodies: string[]): Promise<Array<{ value: unknown } | undefined>> {
  if (bodies.length === 0) return [];
  const files = await mkdtemp(join(folder, "batch-"));
  for (const [index, body] of bodies.entries()) await writeFile(join(files, `${index}.yaml`), nest(body, index));
  const { stdout } = await kubectl(folder, ["label", "--local", "-f", files, "a=b", "-o", "json"]);
  const results = new Array<{ value: unknown } | undefined>(bodies.length).fill(undefined);
  for (const printed of stdout.split(/(?<=\n\}\n)/).filter(Boolean)) {
    const parsed = JSON.parse(printed);
    for (const object of parsed.items ?? [parsed]) results[Number(object.metadata.name)] = { value: object.value };
  }
  return results;
}

async function readNestedVerbatim(folder: string, body: string): Promise<{ value: unknown } | undefined> {
  const { stdout } = await patch(folder, `- op: add\n  path: /value\n  value:\n${body.replace(LINE_START, "   ")}`);
  return stdout ? { value: JSON.parse(stdout).value } : undefined;
}

/** A patch file goes through the very function that the authenticator calls. */
async function standAloneError(folder: string, text: string): Promise<string | undefined> {
  // That function passes what starts with a brace through as JSON.
  const { stderr } = await patch(folder, /^\s*\{/.test(text) ? `#\n${text}` : text);
  return /^error: unable to parse "(?:[^"\\]|\\.)*": (.*)/s.exec(stderr)?.[1]?.trim();
}

async function readBeforeTail(folder: string, body: string): Promise<GoResult> {
  const prefixes = [...body.matchAll(new RegExp(`[\\]}"'${BREAK}]`, "g"))].map(({ index }) => body.slice(0, index + 1));
  return (
    (await readNested(folder, prefixes)).findLast(Boolean) ?? { error: "valid, but kubectl cannot show its value" }
  );
}

async function patch(folder: string, text: string): Promise<{ stdout: string; stderr: string }> {
  await writeFile(join(folder, "object.json"), '{"apiVersion":"test/v1","kind":"Text","metadata":{"name":"a"}}');
  await writeFile(join(folder, "patch"), text);
  return kubectl(folder, ["patch", "--local", "-f", "object.json", "--type=json", "--patch-file=patch", "-o", "json"]);
}

function kubectl(folder: string, args: string[]): Promise<{ stdout: string; stderr: string }> {
  const options = { cwd: folder, env: { HOME: folder, KUBECONFIG: join(folder, "kubeconfig") }, maxBuffer: 2 ** 28 };
  return new Promise((done, fail) => {
    execFile(KUBECTL, args, options, (error, stdout, stderr) =>
      error && error.code !== 1 ? fail(error) : done({ stdout, stderr }),
    );
  });
}

async function inFolder<T>(work: (folder: string) => Promise<T>): Promise<T> {
  const folder = await mkdtemp(join(tmpdir(), "go-yaml-"));
  try {
    await writeFile(join(folder, "kubeconfig"), "");
    return await work(folder);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
