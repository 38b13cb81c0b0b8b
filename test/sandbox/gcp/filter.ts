import { invalid } from "./errors";

type Test = (resource: any) => boolean;

const LITERAL = String.raw`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'`;
const FIELD = String.raw`[\p{L}][\p{L}\p{N}_.-]*`;
const REGEX_TERM = new RegExp(String.raw`\(\s*(${FIELD}) (eq|ne) (${LITERAL}|[^()"']+)\)\s*`, "uy");
const LONE_REGEX_TERM = new RegExp(`^(${FIELD}) (eq|ne) (${LITERAL}|[^"']+)$`, "u");
const COMPARISON = new RegExp(String.raw`^(${FIELD})\s*(!=|<=|>=|=|<|>|:)\s*(${LITERAL}|[^\s()"']+)`, "u");

const unquote = (text: string) => (/^["']/.test(text) ? text.slice(1, -1) : text);

function reader(field: string): (resource: any) => unknown {
  const path = field.split(".");
  return (resource) => path.reduce((at, key) => (at && Object.hasOwn(at, key) ? at[key] : undefined), resource);
}

/** Either dialect, but not a mixture. */
export function parseFilter(filter = ""): Test {
  const text = filter.trim();
  if (!text) return () => true;
  try {
    return regularExpressions(text) ?? aip160(text);
  } catch {
    throw invalid("filter", filter);
  }
}

function regularExpressions(text: string): Test | undefined {
  const lone = LONE_REGEX_TERM.exec(text);
  const terms = lone ? [lone] : [...text.matchAll(new RegExp(REGEX_TERM, "guy"))];
  if (terms.map(([whole]) => whole).join("") !== text) return undefined;
  // The reference shows two fields in an example, and then says that it cannot be done. This takes the stricter reading.
  if (new Set(terms.map(([, field]) => field)).size > 1) throw new SyntaxError();
  const tests = terms.map(([, field, operator, literal]): Test => {
    // RE2 has neither look-around nor back-references.
    if (/\(\?[=!<]|\\[1-9]/.test(literal!)) throw new SyntaxError();
    const [read, pattern] = [reader(field!), new RegExp(`^(?:${unquote(literal!)})$`)];
    return (resource) => pattern.test(String(read(resource) ?? "")) === (operator === "eq");
  });
  return (resource) => tests.every((test) => test(resource));
}

function aip160(text: string): Test {
  let rest = text;
  const take = (pattern: RegExp) => {
    const match = pattern.exec(rest);
    if (match) rest = rest.slice(match[0].length).trimStart();
    return match;
  };
  const term = (): Test => {
    if (take(/^\(/)) {
      const inner = all();
      if (!take(/^\)/)) throw new SyntaxError();
      return inner;
    }
    const match = take(COMPARISON);
    if (!match) throw new SyntaxError();
    return comparison(match[1]!, match[2]!, match[3]!);
  };
  // OR binds more tightly than AND.
  const any = (): Test => {
    const tests = [term()];
    while (take(/^OR\b/)) tests.push(term());
    return (resource) => tests.some((test) => test(resource));
  };
  const all = (): Test => {
    const tests = [any()];
    while (take(/^AND\b/) || /^[^)]/.test(rest)) tests.push(any());
    return (resource) => tests.every((test) => test(resource));
  };
  const test = all();
  if (rest) throw new SyntaxError();
  return test;
}

function comparison(field: string, operator: string, literal: string): Test {
  const read = reader(field);
  if (operator === ":" && literal === "*") return (resource) => read(resource) !== undefined;
  const wanted = unquote(literal).replace(/\\(.)/g, "$1");
  return (resource) => {
    const value = read(resource);
    if (value === undefined) return operator === "!=";
    const order = String(value) === wanted ? 0 : Number(value) - Number(wanted) || (String(value) < wanted ? -1 : 1);
    if (operator === "!=") return order !== 0;
    return order === 0 ? /[=:]/.test(operator) : operator.startsWith(order < 0 ? "<" : ">");
  };
}
