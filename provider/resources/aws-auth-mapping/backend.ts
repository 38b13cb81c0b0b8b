interface Wanted {
  readonly backend?: string | undefined;
  readonly roleMappings?: readonly { readonly policies?: readonly unknown[] | undefined }[] | undefined;
  readonly userMappings?: readonly { readonly policies?: readonly unknown[] | undefined }[] | undefined;
}

export function hasPolicies({ roleMappings = [], userMappings = [] }: Wanted): boolean {
  return [roleMappings, userMappings].flat().some((mapping) => mapping?.policies?.length);
}

/** Components ask this too, before the arguments are validated, to put the mapping before or after the gate. */
export function usesAccessEntries(wanted: Wanted, authenticationMode: string | undefined): boolean {
  if ((wanted.backend ?? "auto") !== "auto") return wanted.backend === "accessEntries";
  return authenticationMode === "API" || hasPolicies(wanted);
}
