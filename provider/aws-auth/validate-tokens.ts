import type { CST } from "yaml";
import { matchAt, YamlError } from "./text";
import type { Span } from "./types";
import { checkBlockScalar, checkQuotedScalar, TAB } from "./validate-text";

/** A lexeme that is neither white space nor a comment. */
export interface Token extends Span {
  readonly type: TokenType;
}

export type TokenType = CST.TokenType | "block-scalar";

/** Go looks 1,024 characters ahead for a key's colon. */
const MAX_KEY_LENGTH = 1000;
const NODE_ENDS = new Set<TokenType>([
  "scalar",
  "single-quoted-scalar",
  "double-quoted-scalar",
  "alias",
  "flow-seq-end",
  "flow-map-end",
]);

/** Checks each lexeme, and refuses YAML that the `yaml` package and the authenticator's Go parser read differently. */
export class TokenValidator {
  /** The first document's content. */
  readonly tokens: Token[] = [];
  /** The offset of the marker that closes the first document. */
  documentEnd: number | undefined;
  private started = false;
  private directive = false;
  private flowDepth = 0;
  private inRootFlow = false;
  private lineStart = 0;
  /** Where the latest node began, counting its anchor and tag. */
  private nodeStart = 0;

  constructor(private readonly text: string) {}

  take(type: TokenType | null, source: string, start: number): void {
    switch (type) {
      case "newline":
        this.lineStart = start + source.length;
        break;
      case "space":
        if (source.includes("\t") && !this.allowsTab()) throw new YamlError(start, TAB);
        break;
      case "comment":
      case "doc-mode":
        break;
      case "directive-line":
        if (this.started || this.directive || !/^%YAML +1\.1$/.test(source)) {
          throw new YamlError(start, "only the directive %YAML 1.1 is safe, once and at the top; remove this one");
        }
        this.directive = true;
        break;
      case "doc-start":
      case "doc-end":
        if (this.started) this.documentEnd ??= start;
        else if (type === "doc-end") throw new YamlError(start, "`...` ends a document that has not begun; remove it");
        this.started = true;
        break;
      case "flow-error-end":
        throw new YamlError(start, "a bracket is still open here; close it, or indent this line further");
      case null:
        throw new YamlError(start, "this is not valid YAML");
      default:
        this.takeContent(type, source, start);
    }
  }

  /** Go skips a tab only where no key could start. */
  private allowsTab(): boolean {
    const last = this.tokens.at(-1);
    return this.inRootFlow || (last !== undefined && last.end > this.lineStart && last.type !== "seq-item-ind");
  }

  private takeContent(type: TokenType, source: string, start: number): void {
    if (this.documentEnd !== undefined) {
      throw new YamlError(
        start,
        "the authenticator ignores this second YAML document; remove the `---` or `...` above it",
      );
    }
    const end = start + source.length;
    const last = this.tokens.at(-1);
    const reason = type === "map-value-ind" ? this.keyProblem(last, start) : this.tokenProblem(type, source, end);
    if (reason) throw new YamlError(start, reason);
    if (this.isMisplaced(type, last))
      throw new YamlError(
        start,
        "a comma, colon or bracket is missing or extra here; check them, and quote values such as {{SessionName}}",
      );
    if (type === "single-quoted-scalar" || type === "double-quoted-scalar") checkQuotedScalar(source, start);
    if (type === "block-scalar" && last) checkBlockScalar(this.text, last, source, start);

    const afterProperty = last?.type === "anchor" || last?.type === "tag";
    if (!afterProperty || (this.flowDepth === 0 && last.end <= this.lineStart)) this.nodeStart = start;
    if (source.includes("\n")) {
      const tab = this.inRootFlow ? -1 : source.search(/\n *\t/);
      if (tab !== -1) throw new YamlError(start + tab + 1, TAB);
      this.lineStart = start + source.lastIndexOf("\n") + 1;
    }

    if (type === "flow-seq-start" || type === "flow-map-start") {
      this.flowDepth++;
      this.inRootFlow ||= last === undefined;
    } else if (type === "flow-seq-end" || type === "flow-map-end") {
      this.flowDepth--;
      this.inRootFlow &&= this.flowDepth > 0;
    }
    this.started = true;
    if (source) this.tokens.push({ type, start, end });
  }

  /**
   * The `yaml` package accepts some misplaced tokens, such as an anchor after a key, and is slow to report a long run
   * of others. So they are checked here.
   */
  private isMisplaced(type: TokenType, last: Token | undefined): boolean {
    if (type === "flow-seq-end" || type === "flow-map-end") return this.flowDepth === 0;
    if (type === "comma") return last?.type === "comma" || this.flowDepth === 0;
    if (!last || !NODE_ENDS.has(last.type) || type === "map-value-ind") return false;
    return this.flowDepth > 0 || last.end > this.lineStart;
  }

  private keyProblem(last: Token | undefined, colon: number): string | undefined {
    if (last?.type === "scalar" && matchAt(/:\S/y, this.text, colon)) return "a colon needs a space after it here";
    if (!last?.type.endsWith("scalar")) return "what stands before this colon is not a plain key; quote it";
    if (this.nodeStart < this.lineStart) return "a key and its colon must be on one line; check the indentation";
    return colon - this.nodeStart > MAX_KEY_LENGTH
      ? "this key is too long for the authenticator; shorten it"
      : undefined;
  }

  private tokenProblem(type: TokenType, source: string, end: number): string | undefined {
    switch (type) {
      case "explicit-key-ind":
        return "`?` starts an explicit key; write `key: value`, or quote the text";
      case "anchor":
      case "alias":
        return /^.[\w-]+$/.test(source) && !matchAt(/[[{]/y, this.text, end)
          ? undefined
          : "an anchor's name may hold only letters, digits, - and _";
      case "tag":
        return /^!(?:!str|!seq|!map|[A-Za-z]+)$/.test(source) && matchAt(/\s/y, this.text, end)
          ? undefined
          : "this tag may change what the authenticator reads; remove it";
      case "scalar":
        return this.flowDepth > 0 && /^:|\?/.test(source)
          ? "inside brackets, text that holds ? or starts with a colon must be quoted"
          : undefined;
      default:
        return undefined;
    }
  }
}
