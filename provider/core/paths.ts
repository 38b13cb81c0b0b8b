import { homedir } from "node:os";

/** The clouds' providers accept `~/` in the path of a credential. */
export function expandHome(path: string): string {
  return path.replace(/^~(?=\/)/, () => homedir());
}
