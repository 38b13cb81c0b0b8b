export interface Step {
  readonly part: "control plane" | "node group" | "add-on" | "other nodes";
  readonly name: string;
  readonly from: string;
  /** The same as `from` when an add-on's failed update is made again. */
  readonly to: string;
  /** Nothing is to be written: something that is already going on must end. */
  readonly onlyWait?: true;
}

export function inWords({ part, name, from, to, onlyWait }: Step): string {
  const subject = name ? `${part} ${name}` : part;
  if (part === "other nodes") return `wait until the other nodes are at ${to}`;
  if (onlyWait) return `see the update of ${subject} through`;
  return from === to ? `repeat the failed update of ${subject} to ${to}` : `upgrade ${subject} from ${from} to ${to}`;
}
