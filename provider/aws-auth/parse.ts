import { Composer, CST, isMap, isScalar, isSeq, Lexer, type ParsedNode, Parser, type YAMLSeq } from "yaml";
import { checkIndentation } from "./indentation";
import { Refusal } from "./refusal";
import { Screen, type Token, type TokenType } from "./screen";
import { screenCharacters } from "./screen-text";
import { lineEnd, lineStart } from "./text";
import type { Item, Layout } from "./types";
import { Evaluator } from "./values";

const DEEPEST = 64;
/** The authenticator skips these before it parses. The class is Go's white space. */
const SKIPPED = /^(?:[^\S\ufeff]|\u0085)*(?:(?:``|"")(?:[^\S\ufeff]|\u0085)*)?$/;

/** Finds the entries of a list and their places. Throws a `Refusal`. */
export function parseList(text: string): Layout {
  const body = text.replace(/^\ufeff/, "");
  if (SKIPPED.test(text)) {
    const root = { start: 0, end: /^(?: |\r?\n)*$/.test(body) ? 0 : body.length };
    return { body, style: "empty", items: [], root, end: body.length };
  }
  screenCharacters(body);
  const screen = new Screen(body);
  const contents = compose(body, screen);
  const { tokens, documentEnd: end = body.length } = screen;
  checkIndentation(body, tokens);
  const root = { start: tokens[0]?.start ?? end, end: tokens.at(-1)?.end ?? end };

  const evaluator = new Evaluator();
  if (isSeq(contents) && contents.items.length > 0) {
    const items = contents.flow
      ? flowItems(contents, tokens, evaluator)
      : blockItems(body, contents, tokens, evaluator);
    return { body, style: contents.flow ? "flow" : "block", items, root, end };
  }
  if (contents && !isEmpty(contents, evaluator)) {
    throw new Refusal(root.start, "the authenticator expects a list; start each entry with `- `");
  }
  return { body, style: "empty", items: [], root, end };
}

export function tryParseList(text: string): Layout | undefined {
  try {
    return parseList(text);
  } catch (error) {
    if (error instanceof Refusal) return undefined;
    throw error;
  }
}

function isEmpty(node: ParsedNode, evaluator: Evaluator): boolean {
  return isSeq(node) || isMap(node) ? node.items.length === 0 : isScalar(node) && !evaluator.item(node, 0).value;
}

function compose(body: string, screen: Screen): ParsedNode | null {
  const composer = new Composer({ schema: "failsafe", uniqueKeys: false, keepSourceTokens: true });
  const documents = [...composer.compose(screenedSyntax(body, screen), true, body.length)];
  const [error] = documents.flatMap(({ errors }) => errors);
  const contents = documents[0]?.contents ?? null;
  if (!error) return contents;
  const [offset] = error.pos;
  if (isSeq(contents) && offset >= contents.range[1] && error.code === "UNEXPECTED_TOKEN") {
    throw new Refusal(
      offset,
      "this follows the end of the list, so the authenticator does not read it; make it one list",
    );
  }
  throw new Refusal(offset, `this is not valid YAML (${error.message.slice(0, 120)}); check indentation and quotes`);
}

/** Drives the parser by hand, so that one pass of the lexer serves the screen too, and nesting is cut off early. */
function* screenedSyntax(body: string, screen: Screen): Generator<CST.Token> {
  const parser = new Parser();
  let scalar: TokenType | undefined;
  for (const lexeme of new Lexer().lex(body)) {
    if (lexeme === CST.SCALAR) {
      scalar = parser.stack.at(-1)?.type === "block-scalar" ? "block-scalar" : "scalar";
    } else {
      screen.take(scalar ?? CST.tokenType(lexeme), lexeme, parser.offset);
      scalar = undefined;
    }
    for (const token of parser.next(lexeme)) {
      yield token;
      if (token.type === "error") return;
    }
    if (parser.stack.length > DEEPEST) throw new Refusal(parser.offset, "it is nested too deeply; flatten it");
  }
  yield* parser.end();
}

function blockItems(body: string, list: YAMLSeq.Parsed, tokens: readonly Token[], evaluator: Evaluator): Item[] {
  const written = list.srcToken?.type === "block-seq" ? list.srcToken.items : [];
  const dashes = written.flatMap(({ start }) => start.filter(({ type }) => type === "seq-item-ind"));
  let next = 0;
  return list.items.map((node, index) => {
    const dash = dashes[index]?.offset;
    if (dash === undefined) throw new Refusal(node.range[0], "an entry must start with `- `");
    const limit = dashes[index + 1]?.offset ?? body.length;
    while ((tokens[next]?.start ?? limit) < limit) next++;
    const header = tokens.slice(Math.max(next - 2, 0), next).find(({ type }) => type === "block-scalar-header");
    const start = lineStart(body, dash);
    return {
      start,
      end: lineEnd(body, (tokens[next - 1]?.end ?? limit) - 1),
      openScalar: header && header.start > dash ? body.slice(header.start, header.end) : undefined,
      ...evaluator.item(node, start),
    };
  });
}

function flowItems(list: YAMLSeq.Parsed, tokens: readonly Token[], evaluator: Evaluator): Item[] {
  const places: { start: number; end: number; comma?: number }[] = [];
  let open: (typeof places)[number] | undefined;
  let depth = 0;
  for (const { type, start, end } of tokens) {
    if (type === "flow-seq-end" || type === "flow-map-end") depth--;
    if (open && depth === 1 && type === "comma") {
      open.comma = start;
      open = undefined;
    } else if (open && depth > 0) {
      open.end = end;
    } else if (depth > 0) {
      open = { start, end };
      places.push(open);
    }
    if (type === "flow-seq-start" || type === "flow-map-start") depth++;
  }
  return list.items.map((node, index) => {
    const place = places[index];
    if (!place || places.length !== list.items.length) throw new Refusal(node.range[0], "a comma is out of place");
    return { ...place, ...evaluator.item(node, place.start) };
  });
}
