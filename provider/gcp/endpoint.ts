import { UserError } from "../core/errors";

/** The root of one of Google's APIs, or gcloud's override for it, which may leave out the path. */
export function apiUrl(api: string, path: string): URL {
  const override = `CLOUDSDK_API_ENDPOINT_OVERRIDES_${api.toUpperCase()}`;
  const given = process.env[override] || `https://${api}.googleapis.com`;
  if (!/^https?:\/\//.test(given) || !URL.canParse(given)) throw new UserError(`${override} is not an HTTP URL.`);
  const url = new URL(given);
  url.pathname = url.pathname === "/" ? path : url.pathname.replace(/\/?$/, "/");
  return url;
}
