import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { isIP } from "node:net";
import { join } from "node:path";

export interface Certificate {
  cert: string;
  key: string;
  certFile: string;
  keyFile: string;
}

export interface Authority extends Certificate {
  issue(hosts: string[]): Certificate;
  /** An authority whose own certificate this one has signed. */
  intermediate(): Authority;
}

/** A certificate authority kept in `directory`. Its keys are EC because RSA keys are slow to make. */
export function createAuthority(directory: string): Authority {
  mkdirSync(directory, { recursive: true });
  // An empty configuration keeps the system's default extensions out.
  const config = join(directory, "openssl.cnf");
  writeFileSync(config, "");
  let serial = 0;

  function create(subject: string, extensions: string[], signer?: Certificate): Certificate {
    const certFile = join(directory, `${++serial}.crt`);
    const keyFile = join(directory, `${serial}.key`);
    const args = [
      ..."req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30".split(" "),
      ...["-config", config, "-subj", `/CN=${subject}`, "-keyout", keyFile, "-out", certFile],
      ...extensions.flatMap((extension) => ["-addext", extension]),
      ...(signer ? ["-CA", signer.certFile, "-CAkey", signer.keyFile] : []),
    ];
    execFileSync("openssl", args, { stdio: "pipe" });
    return { certFile, keyFile, cert: readFileSync(certFile, "utf8"), key: readFileSync(keyFile, "utf8") };
  }

  function authority(subject: string, signer?: Certificate): Authority {
    const own = create(subject, ["basicConstraints=critical,CA:TRUE", "keyUsage=critical,keyCertSign"], signer);
    return {
      ...own,
      issue(hosts) {
        const names = hosts.map((host) => `${isIP(host) ? "IP" : "DNS"}:${host}`);
        return create("sandbox", [`subjectAltName=${names.join(",")}`, "extendedKeyUsage=serverAuth"], own);
      },
      intermediate: () => authority(`intermediate-${serial}`, own),
    };
  }

  return authority("kubernetes");
}
