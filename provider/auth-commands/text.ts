export const EDIT_AWS_AUTH = "`kubectl edit -n kube-system configmap/aws-auth`";

/** Escapes line breaks and invisible characters as `\uXXXX`, which YAML, TypeScript and HCL all read in a string. */
export function escapeInvisible(text: string): string {
  return text.replace(/(?! )[\p{Cc}\p{Cf}\p{Z}\p{Noncharacter_Code_Point}]/gu, (character) =>
    character.length === 1 ? unicodeEscape(character) : character,
  );
}

export function unicodeEscape(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

/** Quotes a name from the cluster so that a terminal shows all of it. */
export function quoted(text: string): string {
  return escapeInvisible(JSON.stringify(text));
}
