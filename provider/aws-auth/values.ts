import { isAlias, isScalar, isSeq, type ParsedNode, type Scalar, type YAMLMap } from "yaml";
import { YamlError } from "./text";
import type { Item, Literal, Value } from "./types";

/** Go gives up when 99% of the nodes come from aliases, and sooner in huge documents. These limits lie inside its own. */
const ALIAS_LIMITS = { freeNodes: 500, share: 0.95, nodes: 250_000, characters: 8_000_000 };
const MAX_DEPTH = 128;

const NULL = /^(?:|~|null|Null|NULL)$/;
const TRUE = /^(?:y|Y|yes|Yes|YES|on|On|ON|true|True|TRUE)$/;
const FALSE = /^(?:n|N|no|No|NO|off|Off|OFF|false|False|FALSE)$/;
const NOT_FINITE = /^(?:\.(?:nan|NaN|NAN)|[-+]?\.(?:inf|Inf|INF))$/;
const DECIMAL = /^[-+]?(?:\.\d+|\d+(?:\.\d*)?)(?:e[-+]?\d+)?$/i;
const FRACTION = /^\.\d+(?:_\d+)*(?:e[-+]?\d+(?:_\d+)*)?$/i;
const PREFIXED = /^[-+]?(0x[\da-f]+|0o[0-7]+|0b[01]+)$/i;

interface Anchor {
  readonly offset: number;
  /** Absent while the anchored node is still being read. */
  read?: { readonly value: Value; readonly nodes: number; readonly characters: number; readonly height: number };
}

/** Turns nodes into values as go-yaml v2 does, in document order. Aliases share their value, so the work is linear. */
export class ValueResolver {
  private readonly anchors = new Map<string, Anchor>();
  private nodes = 0;
  private characters = 0;
  private aliasedNodes = 0;
  private deepest = 0;
  private itemStart = 0;
  private repeated: string[] = [];
  private aliases: Item["aliases"][number][] = [];

  item(node: ParsedNode, start: number): Pick<Item, "value" | "repeated" | "aliases"> {
    this.itemStart = start;
    this.repeated = [];
    this.aliases = [];
    return { value: this.value(node, 0), repeated: this.repeated, aliases: this.aliases };
  }

  private value(node: ParsedNode | null, depth: number): Value {
    if (!node?.anchor) return this.content(node, depth);
    const anchor: Anchor = { offset: this.itemStart };
    this.anchors.set(node.anchor, anchor);
    const { nodes, characters, deepest } = this;
    this.deepest = depth;
    const value = this.content(node, depth);
    anchor.read = {
      value,
      nodes: this.nodes - nodes,
      characters: this.characters - characters,
      height: this.deepest - depth,
    };
    this.deepest = Math.max(deepest, this.deepest);
    return value;
  }

  private content(node: ParsedNode | null, depth: number): Value {
    this.nodes++;
    this.deepest = Math.max(this.deepest, depth);
    if (node === null) return null;
    if (isAlias(node)) return this.alias(node.source, node.range[0], depth);
    if (isScalar(node)) {
      this.characters += node.source.length;
      return scalarValue(node);
    }
    return isSeq(node) ? node.items.map((item) => this.value(item, depth + 1)) : this.map(node, depth + 1);
  }

  private alias(name: string, offset: number, depth: number): Value {
    const anchor = this.anchors.get(name);
    if (!anchor?.read) throw new YamlError(offset, `*${name} has no complete anchor before it; write its value out`);
    const { value, nodes, characters, height } = anchor.read;
    this.nodes += nodes;
    this.aliasedNodes += nodes;
    this.characters += characters;
    this.deepest = Math.max(this.deepest, depth + height);
    const allowed = Math.min(ALIAS_LIMITS.nodes, Math.max(ALIAS_LIMITS.freeNodes, ALIAS_LIMITS.share * this.nodes));
    if (this.aliasedNodes > allowed || this.characters > ALIAS_LIMITS.characters || this.deepest > MAX_DEPTH) {
      throw new YamlError(offset, "its aliases expand too far; write the values out");
    }
    if (anchor.offset !== this.itemStart) this.aliases.push({ name, anchorAt: anchor.offset });
    return value;
  }

  private map(node: YAMLMap.Parsed, depth: number): Map<string, Value> {
    const fields = new Map<string, Value>();
    const written = new Set<string>();
    for (const { key, value } of node.items) {
      if (!isScalar(key)) {
        throw new YamlError((key ?? node).range[0], "a key is not a string; quote values such as {{SessionName}}");
      }
      this.value(key, depth);
      if (key.source === "<<" && key.type === "PLAIN" && !key.tag) {
        // Unlike the YAML spec, Go lets a merge override the keys above it.
        for (const [name, merged] of this.merged(value, key.range[0], depth)) {
          if (written.has(name)) this.repeated.push(name);
          fields.set(name, merged);
        }
      } else {
        const name = keyName(key);
        if (written.has(name)) this.repeated.push(name);
        written.add(name);
        fields.set(name, this.value(value, depth));
      }
    }
    return fields;
  }

  private merged(node: ParsedNode | null, offset: number, depth: number): [string, Value][] {
    const value = this.value(node, depth);
    const sources = isSeq(node) && Array.isArray(value) ? value.toReversed() : [value];
    return sources.flatMap((source) => {
      if (source instanceof Map) return [...source];
      throw new YamlError(offset, "`<<` can merge only maps; write the fields out");
    });
  }
}

/** What go-yaml v2 makes of a scalar. Dates and base-60 numbers stay text there. */
function scalarValue(node: Scalar.Parsed): string | null | Literal {
  const { source } = node;
  if (node.tag?.endsWith(":seq") || node.tag?.endsWith(":map")) {
    throw new YamlError(node.range[0], "this tag does not fit its value; remove it");
  }
  if (node.srcToken?.type === "block-scalar") return blockText(node, node.srcToken.source);
  if (node.type !== "PLAIN" || node.tag) return source;
  if (NOT_FINITE.test(source)) throw new YamlError(node.range[0], `the authenticator fails on ${source}; quote it`);
  if (NULL.test(source)) return null;
  if (TRUE.test(source) || FALSE.test(source)) return { type: "boolean", spelling: source };
  return isNumber(source) ? { type: "number", spelling: source } : source;
}

/** The name that a key has once the authenticator has turned the YAML into JSON. */
function keyName(node: Scalar.Parsed): string {
  const value = scalarValue(node);
  if (typeof value === "string") return value;
  if (value?.type === "boolean") return String(TRUE.test(value.spelling));
  if (value && /^(?:0|[1-9]\d{0,14})$/.test(value.spelling)) return value.spelling;
  throw new YamlError(node.range[0], "this key is not a string; quote it");
}

function isNumber(source: string): boolean {
  if (!/^[-+.\d]/.test(source) || (source.startsWith(".") && !FRACTION.test(source))) return false;
  const digits = source.replaceAll("_", "").replace(/^0b([-+])(?=[01]+$)/, "$10b");
  if (DECIMAL.test(digits)) return Number.isFinite(Number(digits));
  const magnitude = PREFIXED.exec(digits)?.[1];
  if (magnitude === undefined) return false;
  // What overflows Go's 64-bit integers stays text.
  return BigInt(magnitude) < (digits.startsWith("-") ? 2n ** 63n + 1n : digits.startsWith("+") ? 2n ** 63n : 2n ** 64n);
}

function blockText(node: Scalar.Parsed, written: string): string {
  // The `yaml` package supplies a final newline that the text lacks. Go does not.
  const lastLine = written.slice(written.lastIndexOf("\n") + 1);
  return /[^ ]/.test(lastLine) ? node.source.replace(/\n$/, "") : node.source;
}
