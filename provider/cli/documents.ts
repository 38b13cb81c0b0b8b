import { createReadStream, existsSync } from "node:fs";
import { addAbortSignal } from "node:stream";
import {
  type Alias,
  type Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  type Node,
  parseAllDocuments,
  visit,
  type YAMLError,
} from "yaml";
import { messageOf } from "../core/errors";
import { MASK } from "../core/redaction/redactor";
import { isPlainName } from "../core/validate";
import { formatPath, type Path } from "../core/values";
import { UsageError } from "./command";

export const LARGEST_FILE = 5 * 1024 * 1024;

/** The text of a file, or of stdin for "-", in whichever Unicode encoding it was saved. */
export async function readText(path: string, signal?: AbortSignal): Promise<string> {
  if (/[\n{]/.test(path) && !existsSync(path))
    throw new UsageError("-f takes a path. Give content on stdin, with -f -");
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    const stream = path === "-" ? process.stdin : createReadStream(path);
    for await (const chunk of signal ? addAbortSignal(signal, stream) : stream) {
      chunks.push(chunk);
      size += chunk.length;
      if (size > LARGEST_FILE) break;
    }
  } catch (error) {
    signal?.throwIfAborted();
    throw new UsageError(`${path} cannot be read: ${messageOf(error)}`);
  }
  if (size > LARGEST_FILE) throw new UsageError(`${path} is larger than 5 MB. Split it into several files.`);
  const bytes = Buffer.concat(chunks);
  // PowerShell's redirection writes UTF-16.
  const encoding = { fffe: "utf-16le", feff: "utf-16be" }[bytes.subarray(0, 2).toString("hex")] ?? "utf-8";
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    const lines = new TextDecoder(encoding).decode(bytes).split("\n");
    const line = lines.findIndex((each) => each.includes("\uFFFD")) + 1;
    throw new UsageError(`${path}:${line}: is not ${encoding.toUpperCase()} text. Save it as UTF-8.`);
  }
}

/** A YAML or JSON file as nodes that know their lines, and what has been found wrong with it. */
export class ParsedFile {
  /**
   * One node for each document, or for each item of a document that is a list. Empty and broken documents have none.
   */
  readonly entries: unknown[] = [];
  private readonly problemOffsets = new Map<string, number>();
  private readonly lines = new LineCounter();
  private readonly anchored = new Map<Alias, Node | undefined>();

  constructor(
    private readonly name: string,
    private readonly text: string,
  ) {
    const documents = parseAllDocuments(text.replace(/\r(?!\n)/g, "\n"), {
      lineCounter: this.lines,
      // The parser's snippets are left out, since a file may hold a kubeconfig.
      prettyErrors: false,
      // Its check of keys takes quadratic time, so `ValueReader` does that.
      uniqueKeys: false,
      resolveKnownTags: false,
    });
    for (const document of documents) this.add(document);
  }

  /** The problems that were reported, in the order of the file. */
  get problems(): string[] {
    return [...this.problemOffsets].sort(([, a], [, b]) => a - b).map(([problem]) => problem);
  }

  report(node: unknown, message: string): void {
    this.reportAt(offsetOf(node), message);
  }

  /** The node's file and line, such as `cluster.yaml:12`. */
  placeOf(node: unknown): string {
    return this.placeAt(offsetOf(node));
  }

  /** What an alias stands for, if anything. Any other node stands for itself. */
  resolve(node: unknown): unknown {
    return isAlias(node) ? this.anchored.get(node) : node;
  }

  /** One scalar of a map, without reading the rest. It may come through an alias or a merge. */
  peek(node: unknown, key: string, seen = new Set<unknown>()): unknown {
    const map = this.resolve(node);
    if (!isMap(map) || seen.has(map)) return undefined;
    seen.add(map);
    const own = this.resolve(map.get(key, true));
    if (isScalar(own)) return own.value;
    const merged = map.get("<<", true);
    return (isSeq(merged) ? merged.items : [merged]).map((each) => this.peek(each, key, seen)).find(Boolean);
  }

  private add(document: Document): void {
    // A document's later syntax errors mostly follow from its first, so only that is reported.
    const [error] = [...document.errors, ...document.warnings];
    const { contents } = document;
    if (error) this.reportAt(error.pos[0], inWords(error, this.text));
    if (error || !contents || (isScalar(contents) && contents.value === null)) return;
    // The library would search the whole document again for each alias, so the anchors are indexed once.
    const anchors = new Map<string, Node>();
    visit(document, {
      Node: (_, node) => {
        if (isAlias(node)) this.anchored.set(node, anchors.get(node.source));
        else if (node.anchor) anchors.set(node.anchor, node);
      },
    });
    for (const entry of isSeq(contents) ? contents.items : [contents]) this.entries.push(entry);
  }

  private reportAt(offset: number, message: string): void {
    this.problemOffsets.set(`${this.placeAt(offset)}: ${message}`, offset);
  }

  private placeAt(offset: number): string {
    return `${this.name}:${this.lines.linePos(offset).line || 1}`;
  }
}

function offsetOf(node: unknown): number {
  return (isNode(node) && node.range?.[0]) || 0;
}

const QUOTE_IT = "If it is a string that starts with a sign such as * & ! | > or %, quote it";

/** The parser's messages for these codes never quote the file. Its others may, and the text may be a password. */
const SAFE_CODES = /^(BAD_INDENT|BAD_SCALAR_START|BLOCK_\w+|KEY_OVER_1024_CHARS|MISSING_CHAR|MULTI\w+|TAB_AS_INDENT)$/;

/** The parser's message, with the likely cause where that is hard to see. */
function inWords({ code, message, pos: [start, end] }: YAMLError, text: string): string {
  const problem = SAFE_CODES.test(code) ? message : `is not valid YAML or JSON (${code})`;
  if (text.slice(start, end).includes("\u00A0")) return `${problem}. There is a no-break space here: type a plain one`;
  if (text.startsWith("```", start)) return `${problem}. Remove the Markdown fence`;
  if (code === "BAD_DQ_ESCAPE") return `${problem}. In double quotes, write a backslash as \\\\`;
  return SAFE_CODES.test(code) ? problem : `${problem}. ${QUOTE_IT}`;
}

/** The deepest node on the way to a problem's path: a key where there is one, since a value may start a line lower. */
export function nodeAt(node: unknown, wanted: string, path: Path = []): unknown {
  for (const { step, label, child } of childrenOf(node)) {
    const here = formatPath([...path, step]);
    const isHidden = typeof step === "string" && !isPlainName(step) && wanted === formatPath([...path, MASK]);
    if (here === wanted || isHidden) return label;
    if (wanted.startsWith(`${here}.`) || wanted.startsWith(`${here}[`)) return nodeAt(child, wanted, [...path, step]);
  }
  return node;
}

function childrenOf(node: unknown): { step: string | number; label: unknown; child: unknown }[] {
  if (isSeq(node)) return node.items.map((item, at) => ({ step: at, label: item, child: item }));
  if (!isMap(node)) return [];
  return node.items.map(({ key, value }) => ({ step: (isScalar(key) && key.source) || "", label: key, child: value }));
}
