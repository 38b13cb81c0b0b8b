// Cleans up after a test process that was killed. Its argument is what that process still owned, as JSON.
const { execFileSync } = require("node:child_process");
const { rmSync } = require("node:fs");

/** Pulumi gives each plugin a process group of its own, so only the parent links find them all. */
function descendants(pid) {
  const table = execFileSync("ps", ["-A", "-o", "pid=", "-o", "ppid="], { encoding: "utf8" });
  const rows = table
    .trim()
    .split("\n")
    .map((row) => row.trim().split(/\s+/).map(Number));
  const below = (parent) => rows.filter((row) => row[1] === parent).flatMap(([child]) => [child, ...below(child)]);
  return below(pid);
}

function kill(pid) {
  try {
    process.kill(pid, "SIGKILL");
  } catch {
    // It has already gone.
  }
}

function killTree(pid) {
  for (const each of [pid, ...descendants(pid)]) kill(each);
}

if (require.main === module) {
  const owned = JSON.parse(process.argv[2]);
  for (const pid of owned.pids) killTree(pid);
  for (const path of owned.paths) rmSync(path, { recursive: true, force: true, maxRetries: 5 });
}

module.exports = { descendants, killTree };
