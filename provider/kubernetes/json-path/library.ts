import type { JSONPathEnvironment, JSONPathQuery } from "json-p3";
import type { RE2JS } from "re2js";

type Library = typeof import("json-p3");

/** The library's own limit of 50 is within reach of a custom resource definition's schema. */
const MAX_DEPTH = 500;

let environment: JSONPathEnvironment | undefined;

/** It loads on first use, so a stack without paths does not pay for it. */
export function library(): Library {
  return require("json-p3") as Library;
}

/** Compiles a path in RFC 9535's spelling. It throws the library's errors. */
export function compile(path: string): JSONPathQuery {
  environment ??= newEnvironment(library());
  return environment.compile(path);
}

/**
 * The library's `match` and `search` use JavaScript's regular expressions, which backtrack. One bad pattern would block
 * the process, where no timeout can reach it, so these two use RE2, which takes linear time.
 */
function newEnvironment({
  JSONPathEnvironment,
  JSONPathTypeError,
  FunctionExpressionType,
  jsonpath,
}: Library): JSONPathEnvironment {
  const { ValueType, LogicalType } = FunctionExpressionType;
  const created = new JSONPathEnvironment({ maxRecursionDepth: MAX_DEPTH });
  const register = (name: string, test: (pattern: RE2JS, text: string) => boolean): unknown =>
    created.functionRegister.set(name, {
      argTypes: [ValueType, ValueType],
      returnType: LogicalType,
      call(text, source) {
        const pattern = typeof source === "string" ? patternOf(source) : undefined;
        return typeof text === "string" && pattern !== undefined && test(pattern, text);
      },
    });
  register("match", (pattern, text) => pattern.testExact(text));
  register("search", (pattern, text) => pattern.test(text));

  // The RFC lets an invalid pattern match nothing, which here would be a wait that cannot end.
  const checkTypes = created.checkWellTypedness.bind(created);
  created.checkWellTypedness = (token, args) => {
    const [, source] = checkTypes(token, args);
    if (source instanceof jsonpath.expressions.StringLiteral && !patternOf(source.value)) {
      throw new JSONPathTypeError("the regular expression is not valid", source.token);
    }
    return args;
  };
  return created;
}

/** A filter tries one pattern on many items, so the latest is kept. */
let latest: { readonly source: string; readonly pattern: RE2JS } | undefined;

/** `undefined` if the pattern is not valid. */
function patternOf(source: string): RE2JS | undefined {
  const { RE2JS, RE2JSException } = require("re2js") as typeof import("re2js");
  try {
    if (latest?.source !== source) latest = { source, pattern: RE2JS.compile(source) };
    return latest.pattern;
  } catch (error) {
    if (error instanceof RE2JSException) return undefined;
    throw error;
  }
}
